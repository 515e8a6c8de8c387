// The part of OpenCL 1.2 that generated code calls. It is loaded at run time, so that a program builds with
// no OpenCL headers or library, and starts on a system that has no driver.
#ifndef ONNX2CPP_OPENCL_API_H
#define ONNX2CPP_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(_WIN32)
#include <windows.h>
#define ONNX2CPP_CL_CALL __stdcall
#else
#include <dlfcn.h>
#define ONNX2CPP_CL_CALL
#endif

// Every handle is a void*. Each function is given by its result, its name without `cl`, and its parameters.
#define ONNX2CPP_CL_FUNCTIONS(X)                                                                             \
  X(int32_t, GetPlatformIDs, uint32_t, void**, uint32_t*)                                                    \
  X(int32_t, GetDeviceIDs, void*, uint64_t, uint32_t, void**, uint32_t*)                                     \
  X(int32_t, GetDeviceInfo, void*, uint32_t, size_t, void*, size_t*)                                         \
  X(void*, CreateContext, const void*, uint32_t, void* const*, void*, void*, int32_t*)                       \
  X(int32_t, ReleaseContext, void*)                                                                          \
  X(void*, CreateCommandQueue, void*, void*, uint64_t, int32_t*)                                             \
  X(int32_t, GetCommandQueueInfo, void*, uint32_t, size_t, void*, size_t*)                                   \
  X(int32_t, ReleaseCommandQueue, void*)                                                                     \
  X(void*, CreateBuffer, void*, uint64_t, size_t, void*, int32_t*)                                           \
  X(int32_t, ReleaseMemObject, void*)                                                                        \
  X(void*, CreateProgramWithSource, void*, uint32_t, const char* const*, const size_t*, int32_t*)            \
  X(void*, CreateProgramWithBinary, void*, uint32_t, void* const*, const size_t*,                            \
    const unsigned char* const*, int32_t*, int32_t*)                                                         \
  X(int32_t, BuildProgram, void*, uint32_t, void* const*, const char*, void*, void*)                         \
  X(int32_t, GetProgramInfo, void*, uint32_t, size_t, void*, size_t*)                                        \
  X(int32_t, GetProgramBuildInfo, void*, void*, uint32_t, size_t, void*, size_t*)                            \
  X(int32_t, ReleaseProgram, void*)                                                                          \
  X(void*, CreateKernel, void*, const char*, int32_t*)                                                       \
  X(int32_t, GetKernelWorkGroupInfo, void*, void*, uint32_t, size_t, void*, size_t*)                         \
  X(int32_t, SetKernelArg, void*, uint32_t, size_t, const void*)                                             \
  X(int32_t, ReleaseKernel, void*)                                                                           \
  X(int32_t, EnqueueNDRangeKernel, void*, void*, uint32_t, const size_t*, const size_t*, const size_t*,      \
    uint32_t, const void*, void*)                                                                            \
  X(int32_t, EnqueueWriteBuffer, void*, void*, uint32_t, size_t, size_t, const void*, uint32_t, const void*, \
    void*)                                                                                                   \
  X(int32_t, EnqueueReadBuffer, void*, void*, uint32_t, size_t, size_t, void*, uint32_t, const void*, void*) \
  X(int32_t, EnqueueFillBuffer, void*, void*, const void*, size_t, size_t, size_t, uint32_t, const void*,    \
    void*)                                                                                                   \
  X(int32_t, Flush, void*)                                                                                   \
  X(int32_t, Finish, void*)

namespace {

struct onnx2cpp_opencl {
  enum : uint32_t {
    DeviceTypeGpu = 4,
    DeviceTypeAll = 0xffffffff,
    DeviceMaxWorkItemSizes = 0x1005,
    DeviceSingleFpConfig = 0x101b,
    DeviceName = 0x102b,
    DriverVersion = 0x102d,
    DeviceVersion = 0x102f,
    FpCorrectlyRoundedDivideSqrt = 1 << 7,
    QueueContext = 0x1090,
    QueueDevice = 0x1091,
    QueueProperties = 0x1093,
    QueueOutOfOrder = 1,
    MemReadWrite = 1,
    ProgramNumDevices = 0x1162,
    ProgramBinarySizes = 0x1165,
    ProgramBinaries = 0x1166,
    ProgramBuildLog = 0x1183,
    KernelWorkGroupSize = 0x11b0
  };

#define ONNX2CPP_CL_MEMBER(result, name, ...) result(ONNX2CPP_CL_CALL* name)(__VA_ARGS__);
  ONNX2CPP_CL_FUNCTIONS(ONNX2CPP_CL_MEMBER)

  // The library stays loaded, since drivers leave threads running.
  bool load() {
#if defined(_WIN32)
    const HMODULE library = LoadLibraryA("OpenCL.dll");
#define ONNX2CPP_CL_FIND GetProcAddress
#else
#if defined(__APPLE__)
    void* const library = dlopen("/System/Library/Frameworks/OpenCL.framework/OpenCL", RTLD_NOW);
#elif defined(__ANDROID__)
    void* const library = dlopen("libOpenCL.so", RTLD_NOW);
#else
    void* const library = dlopen("libOpenCL.so.1", RTLD_NOW);
#endif
#define ONNX2CPP_CL_FIND dlsym
#endif
    bool is_complete = library != nullptr;
#define ONNX2CPP_CL_LOAD(result, name, ...) \
  is_complete = is_complete && assign(name, ONNX2CPP_CL_FIND(library, "cl" #name));
    ONNX2CPP_CL_FUNCTIONS(ONNX2CPP_CL_LOAD)
    return is_complete;
  }

  template <typename Function, typename Address>
  static bool assign(Function& function, Address address) {
    memcpy(static_cast<void*>(&function), static_cast<const void*>(&address), sizeof function);
    return address != nullptr;
  }
};

}  // namespace

#endif  // ONNX2CPP_OPENCL_API_H
