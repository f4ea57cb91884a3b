// The processes of one MPI job. The default is a process by itself, for which every call is
// trivial.
#pragma once

#include "cuda/cuda.hpp"
#include "tensor/tensor.hpp"

namespace clearhead {

class Ranks {
 public:
  // Starts MPI, if mpirun or srun started this process. Call it once, and leave() or abort() at the
  // end.
  static Ranks join();
  void leave() const;
  void abort(int status) const;  // ends the other ranks too

  int rank() const { return rank_; }
  int count() const { return count_; }
  bool leads() const { return rank_ == 0; }
  // The same among the ranks on this machine.
  int local_rank() const { return local_rank_; }
  int local_count() const { return local_count_; }

  // Every rank must make these calls, in the same order. A GPU's tensor goes by way of the host.
  void sum(const Tensor& x) const;        // in place, for f32 or f64
  void broadcast(const Tensor& x) const;  // the leader's values, in place
  double sum(double number) const;
  void wait_for_all() const { sum(0.0); }
  // A way to sum these from card to card. Empty unless they are on a GPU, and NCCL can serve.
  gpu::SummingRun sum_on_cards(const Tensor& gradients,
                               int64_t bucket_size = gpu::usual_bucket_size) const;

 private:
  int rank_ = 0, count_ = 1, local_rank_ = 0, local_count_ = 1;
};

}  // namespace clearhead
