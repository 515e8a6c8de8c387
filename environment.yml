# The libraries and tools that build onnx2cpp. `./dev` installs them into .env/.
name: onnx2cpp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libonnx=1.22
  - llvmdev=22
  - zlib=1.3
  - libxml2-devel=2
  - fmt=12
  - catch2=3
  - cli11=2
  - nlohmann_json=3
  - cxx-compiler=1
  - cmake=4
  - ninja=1
  - ccache=4
