# The libraries and tools that build onnx2cpp. `./dev` installs them into .env/build.
name: onnx2cpp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libonnx=1.22
  - llvmdev=22.1
  - zlib=1.3
  - libxml2-devel=2.15
  - fmt=12.2
  - catch2=3.16
  - cli11=2.7
  - nlohmann_json=3.12
  - cxx-compiler=1.11
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
