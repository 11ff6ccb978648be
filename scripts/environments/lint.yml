# The linters. They cannot share an environment with LibTorch, which holds LLVM back.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-format >=22,<23
  - clang-tools >=22,<23
  - clang >=22,<23
  - llvm-openmp
  - shellcheck >=0.10
  - ruff >=0.14
  - mypy >=1.15
