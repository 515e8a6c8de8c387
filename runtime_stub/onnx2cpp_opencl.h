// The device of a model that was generated for OpenCL. See onnx2cpp_device.h.
#ifndef ONNX2CPP_OPENCL_H
#define ONNX2CPP_OPENCL_H

#include "onnx2cpp_device.h"
#include "onnx2cpp_opencl_api.h"

// Gives OpenCL C the names and the casts that kernels have in C++. A device may divide with an error of 2.5
// ulp, which would move a code, a pixel or an extent, so there the remainder corrects the quotient.
#define ONNX2CPP_CL_TYPE(type, name) "typedef " #type " " #name ";\n#define " #name "(x) ((" #type ")(x))\n"
#define ONNX2CPP_OPENCL_PRELUDE \
  ONNX2CPP_CL_TYPE(char, int8_t) ONNX2CPP_CL_TYPE(uchar, uint8_t) ONNX2CPP_CL_TYPE(short, int16_t) \
  ONNX2CPP_CL_TYPE(ushort, uint16_t) ONNX2CPP_CL_TYPE(int, int32_t) ONNX2CPP_CL_TYPE(uint, uint32_t) \
  ONNX2CPP_CL_TYPE(long, int64_t) ONNX2CPP_CL_TYPE(ulong, uint64_t) \
  "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n" \
  "#define float(x) ((float)(x))\n#define double(x) ((double)(x))\n" \
  "#define INT32_MIN INT_MIN\n#define INT64_MIN LONG_MIN\n#define ONNX2CPP_INFINITY INFINITY\n" \
  "float onnx2cpp_divide(float a, float b) {\n" \
  "  const float quotient = a / b;\n" \
  "#ifndef ONNX2CPP_EXACT_DIVISION\n" \
  "  const float better = quotient + fma(-quotient, b, a) / b;\n" \
  "  if (isnormal(better)) return better;\n" \
  "#endif\n" \
  "  return quotient;\n" \
  "}\n"

namespace {

struct onnx2cpp_code {
  const onnx2cpp_site* sites;
  int site_count;
  const char* const* source;  // Ends with null.
};

// It starts as all zeros. Members that can fail set `failure`.
class onnx2cpp_device {
  typedef onnx2cpp_opencl Cl;

 public:
  onnx2cpp_failure failure;
  // The first run binds every argument, and makes the drivers that compile late do so.
  enum { WarmUps = 1 };

  bool open(const onnx2cpp_gpu_options& options, const onnx2cpp_code& code) {
    code_ = &code;
    if (!cl_.load())
      return failure.set(ONNX2CPP_NO_DEVICE, "there is no OpenCL 1.2 library. Install a driver");
    return (options.queue != nullptr ? use_queue(options.queue) : make_queue()) && build(options) &&
           make_kernels();
  }

  void close() {
    for (int i = 0; launches_ != nullptr && i < code_->site_count; ++i) {
      if (launches_[i].kernel != nullptr) cl_.ReleaseKernel(launches_[i].kernel);
      free(launches_[i].bound);
    }
    free(launches_);
    if (program_ != nullptr) cl_.ReleaseProgram(program_);
    if (owns_queue_ && queue_ != nullptr) cl_.ReleaseCommandQueue(queue_);
    if (owns_queue_ && context_ != nullptr) cl_.ReleaseContext(context_);
  }

  void* allocate(size_t bytes) {
    int32_t error = 0;
    void* const memory = cl_.CreateBuffer(context_, Cl::MemReadWrite, bytes, nullptr, &error);
    char call[64];
    snprintf(call, sizeof call, "clCreateBuffer for %lu bytes", static_cast<unsigned long>(bytes));
    return succeeds(error, call) ? memory : nullptr;
  }

  void release(void* memory) { cl_.ReleaseMemObject(memory); }

  // These three only enqueue.
  void upload(void* memory, const void* from, size_t bytes) {
    succeeds(cl_.EnqueueWriteBuffer(queue_, memory, 0, 0, bytes, from, 0, nullptr, nullptr),
             "clEnqueueWriteBuffer");
  }

  void download(void* to, void* memory, size_t offset, size_t bytes) {
    succeeds(cl_.EnqueueReadBuffer(queue_, memory, 0, offset, bytes, to, 0, nullptr, nullptr),
             "clEnqueueReadBuffer");
  }

  void clear(void* memory, size_t offset, size_t bytes) {
    const unsigned char zero = 0;
    succeeds(cl_.EnqueueFillBuffer(queue_, memory, &zero, 1, offset, bytes, 0, nullptr, nullptr),
             "clEnqueueFillBuffer");
  }

  void wait() {
    if (queue_ != nullptr) succeeds(cl_.Finish(queue_), "clFinish");
  }

  void launch(int site, size_t items, const onnx2cpp_argument* arguments) {
    Launch& launch = launches_[site];
    uint32_t position = 0;
    for (int i = 0; i < code_->sites[site].argument_count; ++i) {
      const onnx2cpp_argument& given = arguments[i];
      onnx2cpp_argument& bound = launch.bound[i];
      if (given.memory != nullptr) {
        if (given.memory != bound.memory || given.is_callers || bound.is_callers)
          bind(launch, position, given.memory);
        ++position;
      }
      if (!launch.is_bound || given.value != bound.value) bind(launch, position, given.value);
      ++position;
      bound = given;
    }
    launch.is_bound = true;
    const size_t all = (items + launch.group_size - 1) / launch.group_size * launch.group_size;
    succeeds(cl_.EnqueueNDRangeKernel(queue_, launch.kernel, 1, nullptr, &all, &launch.group_size, 0, nullptr,
                                      nullptr),
             "clEnqueueNDRangeKernel");
  }

  // Calls `launch_all`. OpenCL 1.2 cannot replay the same launches.
  template <typename LaunchAll>
  onnx2cpp_status run(bool /*repeats*/, LaunchAll launch_all) {
    const onnx2cpp_status status = launch_all();
    succeeds(cl_.Flush(queue_), "clFlush");
    return status;
  }

  // See NAME_cache.
  size_t cache(void* bytes, size_t room) {
    uint32_t devices = 0;
    size_t size = 0;
    if (used_cache_ ||
        cl_.GetProgramInfo(program_, Cl::ProgramNumDevices, sizeof devices, &devices, nullptr) != 0 ||
        devices != 1 ||
        cl_.GetProgramInfo(program_, Cl::ProgramBinarySizes, sizeof size, &size, nullptr) != 0 || size == 0)
      return 0;
    if (room < sizeof(uint64_t) + size) return sizeof(uint64_t) + size;
    unsigned char* binary = static_cast<unsigned char*>(bytes) + sizeof(uint64_t);
    if (cl_.GetProgramInfo(program_, Cl::ProgramBinaries, sizeof binary, static_cast<void*>(&binary),
                           nullptr) != 0)
      return 0;
    const uint64_t seal = seal_of(binary, size);
    memcpy(bytes, &seal, sizeof seal);
    return sizeof seal + size;
  }

 private:
  // Each site has a kernel object of its own, which keeps its arguments.
  struct Launch {
    void* kernel;
    size_t group_size;
    onnx2cpp_argument* bound;
    bool is_bound;
  };

  bool succeeds(int32_t error, const char* function) {
    if (error == 0) return true;
    char detail[32];
    snprintf(detail, sizeof detail, " gave the error %d", int(error));
    return failure.set(ONNX2CPP_DEVICE_ERROR, function, detail);
  }

  template <typename T>
  void bind(const Launch& launch, uint32_t position, const T& value) {
    succeeds(cl_.SetKernelArg(launch.kernel, position, sizeof value, static_cast<const void*>(&value)),
             "clSetKernelArg");
  }

  template <typename T>
  bool ask_queue(uint32_t what, T& answer) {
    return succeeds(
        cl_.GetCommandQueueInfo(queue_, what, sizeof answer, static_cast<void*>(&answer), nullptr),
        "clGetCommandQueueInfo");
  }

  bool use_queue(void* queue) {
    queue_ = queue;
    uint64_t properties = 0;
    if (!ask_queue(Cl::QueueContext, context_) || !ask_queue(Cl::QueueDevice, device_) ||
        !ask_queue(Cl::QueueProperties, properties))
      return false;
    return (properties & Cl::QueueOutOfOrder) == 0 ||
           failure.set(ONNX2CPP_DEVICE_ERROR, "the queue must run its commands in order");
  }

  bool find_device(uint64_t type) {
    enum { MostPlatforms = 16 };
    void* platforms[MostPlatforms];
    uint32_t count = 0;
    if (cl_.GetPlatformIDs(MostPlatforms, platforms, &count) != 0) return false;
    for (uint32_t i = 0; i < count && i < MostPlatforms; ++i) {
      if (cl_.GetDeviceIDs(platforms[i], type, 1, &device_, nullptr) == 0) return true;
    }
    return false;
  }

  bool make_queue() {
    if (!find_device(Cl::DeviceTypeGpu) && !find_device(Cl::DeviceTypeAll))
      return failure.set(ONNX2CPP_NO_DEVICE, "there is no OpenCL device. Install a driver");
    owns_queue_ = true;
    int32_t error = 0;
    context_ = cl_.CreateContext(nullptr, 1, &device_, nullptr, nullptr, &error);
    if (!succeeds(error, "clCreateContext")) return false;
    queue_ = cl_.CreateCommandQueue(context_, device_, 0, &error);
    return succeeds(error, "clCreateCommandQueue");
  }

  // FNV-1a.
  static uint64_t hash(uint64_t value, const void* bytes, size_t size) {
    for (size_t i = 0; i < size; ++i)
      value = (value ^ static_cast<const unsigned char*>(bytes)[i]) * 0x100000001b3u;
    return value;
  }

  // Of a binary and of all that it was made from. Drivers may crash on one that is damaged or not their own.
  uint64_t seal_of(const unsigned char* binary, size_t size) const {
    uint64_t value = 0xcbf29ce484222325u;
    const uint32_t facts[] = {Cl::DeviceName, Cl::DeviceVersion, Cl::DriverVersion};
    for (const uint32_t fact : facts) {
      char text[1024] = {0};
      cl_.GetDeviceInfo(device_, fact, sizeof text - 1, text, nullptr);
      value = hash(value, text, strlen(text) + 1);
    }
    for (const char* const* part = code_->source; *part != nullptr; ++part)
      value = hash(value, *part, strlen(*part));
    return hash(value, binary, size);
  }

  int32_t compile() {
    uint64_t floats = 0;
    cl_.GetDeviceInfo(device_, Cl::DeviceSingleFpConfig, sizeof floats, &floats, nullptr);
    const bool divides_exactly = (floats & Cl::FpCorrectlyRoundedDivideSqrt) != 0;
    return cl_.BuildProgram(
        program_, 1, &device_,
        divides_exactly ? "-w -DONNX2CPP_EXACT_DIVISION -cl-fp32-correctly-rounded-divide-sqrt" : "-w",
        nullptr, nullptr);
  }

  bool load_cache(const void* cache, size_t bytes) {
    uint64_t seal = 0;
    if (bytes <= sizeof seal) return false;
    memcpy(&seal, cache, sizeof seal);
    const unsigned char* const binary = static_cast<const unsigned char*>(cache) + sizeof seal;
    const size_t size = bytes - sizeof seal;
    if (seal != seal_of(binary, size)) return false;
    program_ = cl_.CreateProgramWithBinary(context_, 1, &device_, &size, &binary, nullptr, nullptr);
    if (program_ == nullptr) return false;
    if (compile() == 0) return true;
    cl_.ReleaseProgram(program_);
    return false;
  }

  bool build(const onnx2cpp_gpu_options& options) {
    used_cache_ = options.cache != nullptr && load_cache(options.cache, options.cache_bytes);
    if (used_cache_) return true;
    if (options.cache != nullptr)
      failure.say("the cache was not used: ", "it is damaged, or from another model, device or driver");
    uint32_t parts = 0;
    while (code_->source[parts] != nullptr) ++parts;
    int32_t error = 0;
    program_ = cl_.CreateProgramWithSource(context_, parts, code_->source, nullptr, &error);
    if (!succeeds(error, "clCreateProgramWithSource")) return false;
    if (compile() == 0) return true;
    size_t size = 0;
    cl_.GetProgramBuildInfo(program_, device_, Cl::ProgramBuildLog, 0, nullptr, &size);
    if (char* const log = failure.allocate<char>(size)) {
      cl_.GetProgramBuildInfo(program_, device_, Cl::ProgramBuildLog, size, log, nullptr);
      failure.set(ONNX2CPP_DEVICE_ERROR, "the kernels do not build:\n", log);
      free(log);
    }
    return false;
  }

  bool make_kernel(const onnx2cpp_site& site, size_t device_limit, Launch& launch) {
    int32_t error = 0;
    launch.kernel = cl_.CreateKernel(program_, static_cast<const char*>(site.kernel), &error);
    launch.bound = failure.allocate<onnx2cpp_argument>(size_t(site.argument_count));
    size_t limit = 0;
    if (!succeeds(error, "clCreateKernel") || launch.bound == nullptr ||
        !succeeds(cl_.GetKernelWorkGroupInfo(launch.kernel, device_, Cl::KernelWorkGroupSize, sizeof limit,
                                             &limit, nullptr),
                  "clGetKernelWorkGroupInfo"))
      return false;
    if (limit > device_limit) limit = device_limit;
    const size_t usual = 64;
    launch.group_size = site.group_size > 0 ? size_t(site.group_size) : limit < usual ? limit : usual;
    return launch.group_size <= limit ||
           failure.set(ONNX2CPP_DEVICE_ERROR, "the device's work-groups are too small. ",
                       "Generate the model with --optimize size, which takes any");
  }

  bool make_kernels() {
    size_t limits[16] = {0};
    launches_ = failure.allocate<Launch>(size_t(code_->site_count));
    bool is_made = launches_ != nullptr && succeeds(cl_.GetDeviceInfo(device_, Cl::DeviceMaxWorkItemSizes,
                                                                      sizeof limits, limits, nullptr),
                                                    "clGetDeviceInfo");
    for (int i = 0; is_made && i < code_->site_count; ++i)
      is_made = make_kernel(code_->sites[i], limits[0], launches_[i]);
    return is_made;
  }

  Cl cl_;
  const onnx2cpp_code* code_;
  void *device_, *context_, *queue_, *program_;
  Launch* launches_;
  bool owns_queue_, used_cache_;
};

}  // namespace

#endif  // ONNX2CPP_OPENCL_H
