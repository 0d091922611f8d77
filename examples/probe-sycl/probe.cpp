// An example plugin in standard SYCL 2020, for implementations that have no Unified Runtime.
//
//   icpx -fsycl probe.cpp -o devcheck-probe-sycl2020
//
// With that program on PATH, `backends: [sycl2020]` lists SYCL's devices and runs a single task on each.
#include <sycl/sycl.hpp>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <iostream>
#include <random>
#include <string>
#include <utility>

namespace {

std::string json(const std::string &text) {
  std::string quoted = "\"";
  for (unsigned char c : text) {
    char escaped[7];
    std::snprintf(escaped, sizeof escaped, c < 0x20 || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
    quoted += escaped;
  }
  return quoted + '"';
}

std::string failed(const std::string &message) { return R"({"status": "failed", "message": )" + json(message) + "}"; }

template <typename Items, typename Describe> std::string list(const Items &items, Describe describe) {
  std::string joined;
  for (const auto &item : items)
    if (std::string text = describe(item); !text.empty()) joined += (joined.empty() ? "" : ", ") + text;
  return '[' + joined + ']';
}

std::string run_kernel(const sycl::device &device) try {
  const std::uint32_t seed = std::random_device()(), answer = seed * 3 + 1;
  std::uint32_t word = ~answer;
  {
    sycl::queue queue(device, [](sycl::exception_list errors) {
      for (const auto &error : errors) std::rethrow_exception(error);
    });
    sycl::buffer<std::uint32_t> buffer(&word, 1);
    queue.submit([&](sycl::handler &handler) {
      sycl::accessor out(buffer, handler, sycl::read_write);
      handler.single_task([=] { out[0] = seed * 3 + 1; });
    });
    queue.wait_and_throw();
  }
  return word == answer ? R"({"status": "ok"})" : failed("the kernel gave a wrong answer");
} catch (const std::exception &error) {
  return failed(error.what());
}

std::string describe_device(const sycl::device &device) {
  namespace info = sycl::info::device;
  const std::pair<const char *, sycl::aspect> aspects[] = {
      {"fp16", sycl::aspect::fp16}, {"fp64", sycl::aspect::fp64}, {"atomic64", sycl::aspect::atomic64},
      {"usm_device_allocations", sycl::aspect::usm_device_allocations},
      {"usm_shared_allocations", sycl::aspect::usm_shared_allocations}};
  return R"({"name": )" + json(device.get_info<info::name>()) +
         R"(, "type": )" + json(device.is_cpu() ? "cpu" : device.is_gpu() ? "gpu" : "accelerator") +
         R"(, "vendor": )" + json(device.get_info<info::vendor>()) +
         R"(, "driver": )" + json(device.get_info<info::driver_version>()) +
         R"(, "compute_units": )" + std::to_string(device.get_info<info::max_compute_units>()) +
         R"(, "memory": )" + std::to_string(device.get_info<info::global_mem_size>()) +
         R"(, "extensions": )" + list(aspects, [&](auto &aspect) { return device.has(aspect.second) ? json(aspect.first) : ""; }) +
         R"(, "kernel": )" + run_kernel(device) + "}";
}

std::string describe_platform(const sycl::platform &platform) {
  return R"({"name": )" + json(platform.get_info<sycl::info::platform::name>()) +
         R"(, "devices": )" + list(platform.get_devices(), describe_device) + "}";
}

}  // namespace

int main() try {
  const std::string platforms = list(sycl::platform::get_platforms(), describe_platform);
  std::cout << R"({"status": "ok", "platforms": )" << platforms << "}" << std::endl;
} catch (const std::exception &error) {
  std::cout << failed(error.what()) << std::endl;
}
