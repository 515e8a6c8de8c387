#pragma once

#include <stdexcept>

namespace onnx2cpp {

/// The base of everything that the library throws.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The options, or the files that they name, are wrong. The command exits with status 2.
struct UsageError : Error {
  using Error::Error;
};

/// The model is unreadable, invalid or unsupported. The command exits with status 3.
struct ModelError : Error {
  using Error::Error;
};

/// A bug in the compiler. The command exits with status 70.
struct InternalError : Error {
  using Error::Error;
};

}  // namespace onnx2cpp
