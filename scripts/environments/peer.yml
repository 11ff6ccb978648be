# The Python tools that Scorch is compared with, in benchmarks and when making test references.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.12,<3.14
  - pytorch >=2.14,<2.15
  - pytorch=*=cpu*
  - diffusers >=0.35
  - scipy
  - gxx >=15,<16 # for torch.compile
  - pip
  - pip: # installed without dependencies, to leave out OpenVINO's telemetry
      - onnx
      - onnxruntime
      - openvino
      - flatbuffers
      - ml_dtypes
      - protobuf
