#include "lab/training/ranks.hpp"

#include <cstdlib>
#include <cstring>

#include "tensor/create.hpp"
#include "tensor/raw.hpp"

#ifdef CLEARHEAD_HAS_MPI
#include <mpi.h>
#endif

namespace clearhead {
namespace {

// Open MPI's launcher, MPICH's and Slurm's each say how many they started.
bool is_one_of_several() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* count = std::getenv(variable)) return std::string_view(count) != "1";
  }
  return false;
}

}  // namespace

double Ranks::sum(double number) const {
  const Tensor total = full({}, number, DType::f64);
  sum(total);
  return total.item();
}

gpu::SummingRun Ranks::sum_on_cards(const Tensor& gradients, int64_t bucket_size) const {
  if (gradients.device() != Device::cuda || gradients.dtype() != DType::f32) return {};
  const auto broadcast_bytes = [this](void* data, size_t bytes) {
    const Tensor copy = empty({static_cast<int64_t>(bytes)}, DType::boolean);
    std::memcpy(Array(copy).data, data, bytes);
    broadcast(copy);
    std::memcpy(data, Array(copy).data, bytes);
  };
  const auto on_all_ranks = [this](bool holds) { return sum(holds ? 0.0 : 1.0) == 0; };
  return gpu::sum_with_nccl({rank_, count_, broadcast_bytes, on_all_ranks},
                            static_cast<float*>(Array(gradients).data), gradients.numel(),
                            bucket_size);
}

#ifdef CLEARHEAD_HAS_MPI

namespace {

// MPI counts in an int, so past 2²⁷ elements a tensor goes in parts.
void exchange(const Tensor& x, const std::function<void(void* data, int count)>& call) {
  constexpr int64_t most = 1 << 27;
  const Tensor staged = raw::contiguous(raw::to_device(x, Device::cpu));
  for (int64_t first = 0; first < x.numel(); first += most) {
    call(Array(staged).address(first), static_cast<int>(std::min(most, x.numel() - first)));
  }
  if (!staged.is(x)) raw::copy(x, staged);
}

}  // namespace

Ranks Ranks::join() {
  Ranks ranks;
  if (!is_one_of_several()) return ranks;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &ranks.rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks.count_);
  require(ranks.count_ > 1,
          "several processes were launched, but not by the MPI that this was built with");
  MPI_Comm machine{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &ranks.local_rank_);
  MPI_Comm_size(machine, &ranks.local_count_);
  MPI_Comm_free(&machine);
  return ranks;
}

void Ranks::leave() const {
  if (count_ > 1) MPI_Finalize();
}

void Ranks::abort(int status) const {
  if (count_ > 1) MPI_Abort(MPI_COMM_WORLD, status);
}

void Ranks::sum(const Tensor& x) const {
  if (count_ == 1) return;
  exchange(x, [&](void* data, int count) {
    MPI_Allreduce(MPI_IN_PLACE, data, count, x.dtype() == DType::f64 ? MPI_DOUBLE : MPI_FLOAT,
                  MPI_SUM, MPI_COMM_WORLD);
  });
}

void Ranks::broadcast(const Tensor& x) const {
  if (count_ == 1) return;
  exchange(x, [&](void* data, int count) {
    MPI_Bcast(data, count * static_cast<int>(size_of(x.dtype())), MPI_BYTE, 0, MPI_COMM_WORLD);
  });
}

#else

Ranks Ranks::join() {
  if (!is_one_of_several()) return {};
  throw Failure(
      "several processes were launched, but this Clearhead was built without MPI: ./run install "
      "libopenmpi-dev, and build again");
}

void Ranks::leave() const {}
void Ranks::abort(int /*status*/) const {}
void Ranks::sum(const Tensor& /*x*/) const {}
void Ranks::broadcast(const Tensor& /*x*/) const {}

#endif

}  // namespace clearhead
