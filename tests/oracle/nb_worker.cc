// Runs .nb files in Paddle-Lite's C++ runtime: nb_worker FILE...
//
// The counterpart of nb_worker.py for builds that have no Python. FILE.in holds the inputs, and FILE.out gets the
// outputs, or FILE.log says why not. A tensor is the precision, the dims, the levels of LoD and the values; each number
// but the values is an int64, and each list follows its length.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "paddle_api.h"

using namespace paddle::lite_api;

static int64_t ReadNumber(std::istream& in) {
  int64_t number = 0;
  in.read(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

template <typename T>
static std::vector<T> ReadList(std::istream& in) {
  std::vector<T> list(ReadNumber(in));
  for (T& item : list) item = ReadNumber(in);
  return list;
}

static size_t SizeInBytes(const Tensor& tensor) {
  size_t size = tensor.precision() == PrecisionType::kBool ? 1 : PrecisionTypeLength(tensor.precision());
  for (int64_t dim : tensor.shape()) size *= dim;
  return size;
}

static void* Allocate(Tensor& tensor, PrecisionType precision) {
  switch (precision) {
    case PrecisionType::kBool: return tensor.mutable_data<bool>();
    case PrecisionType::kInt8: return tensor.mutable_data<int8_t>();
    case PrecisionType::kUInt8: return tensor.mutable_data<uint8_t>();
    case PrecisionType::kInt32: return tensor.mutable_data<int32_t>();
    case PrecisionType::kInt64: return tensor.mutable_data<int64_t>();
    default: return tensor.mutable_data<float>();
  }
}

static void ReadTensor(std::istream& in, Tensor& tensor) {
  auto precision = static_cast<PrecisionType>(ReadNumber(in));
  tensor.Resize(ReadList<int64_t>(in));
  lod_t lod(ReadNumber(in));
  for (auto& level : lod) level = ReadList<uint64_t>(in);
  tensor.SetLoD(lod);
  char* values = static_cast<char*>(Allocate(tensor, precision));
  in.read(values, SizeInBytes(tensor));
}

static void WriteTensor(std::ostream& out, const Tensor& tensor) {
  std::vector<int64_t> head = tensor.shape();
  head.insert(head.begin(), {static_cast<int64_t>(tensor.precision()), static_cast<int64_t>(head.size())});
  out.write(reinterpret_cast<const char*>(head.data()), head.size() * sizeof head[0]);
  if (size_t size = SizeInBytes(tensor)) out.write(reinterpret_cast<const char*>(tensor.data<int8_t>()), size);
}

static void Run(const std::string& path) {
  MobileConfig config;
  config.set_model_from_file(path);
  auto predictor = CreatePaddlePredictor<MobileConfig>(config);
  std::ofstream(path + ".loaded");
  std::ifstream in(path + ".in", std::ios::binary);
  for (int64_t runs = ReadNumber(in); runs > 0; runs--) {
    for (size_t i = 0; i < predictor->GetInputNames().size(); i++) ReadTensor(in, *predictor->GetInput(i));
    predictor->Run();
  }
  std::ofstream out(path + ".part", std::ios::binary);
  for (size_t i = 0; i < predictor->GetOutputNames().size(); i++) WriteTensor(out, *predictor->GetOutput(i));
  out.close();
  rename((path + ".part").c_str(), (path + ".out").c_str());
}

int main(int count, char** arguments) {
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  for (int i = 1; i < count; i++) {
    std::string path = arguments[i];
    if (fork() == 0) {
      dup2(open((path + ".log").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666), 2);
      dup2(2, 1);
      alarm(1800);
      Run(path);
      _exit(0);
    }
    wait(nullptr);
  }
}
