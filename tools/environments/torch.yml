# Exports the benchmark's networks, and the models of ./dev hub.
# PyTorch comes from conda-forge, whose build needs no CUDA.
name: onnx2cpp-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.10
  - torchvision=0.25
  - onnx=1.21
