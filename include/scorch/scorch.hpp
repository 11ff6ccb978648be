// All of Scorch's public interface; docs/library.md is its manual.
#pragma once

#include "scorch/cuda.hpp"
#include "scorch/error.hpp"
#include "scorch/network.hpp"
#include "scorch/pipeline.hpp"
#include "scorch/train.hpp"
