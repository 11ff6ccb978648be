# What scripts/check-gpu needs beside the build: NVIDIA's sanitizer, and the peer on CUDA.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-sanitizer-api
  - python >=3.12,<3.14
  - pytorch >=2.10,<2.15
  - pytorch=*=cuda*
  - diffusers >=0.35
  - gxx >=15,<16 # for torch.compile
