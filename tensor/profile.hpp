// Where the time goes, op by op. It is the host's time, so it says little about a GPU.
#pragma once

#include <chrono>
#include <map>
#include <string>

namespace clearhead {

// While one lives, each op that this thread ends is charged with the time since the one before.
class Profile {
 public:
  struct Cost {
    double seconds = 0, flops = 0;
    std::int64_t calls = 0;
  };

  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  const std::map<std::string, Cost>& costs() const { return costs_; }

  // From now on, this thread's ops stand for those of so many threads that do alike.
  static void stand_for(double threads);

  // For ops to call. Both do nothing when no profile is being taken.
  static void count_flops(double flops);
  static void end_op(std::string_view name, std::string_view suffix = "");

 private:
  Profile* outer_;
  std::map<std::string, Cost> costs_;
  std::chrono::steady_clock::time_point last_end_ = std::chrono::steady_clock::now();
  double flops_ = 0, threads_ = 1;
};

// In a profile, everything in its lifetime counts as one op. The names must outlive it.
class ProfiledAs {
 public:
  explicit ProfiledAs(std::string_view name, std::string_view suffix = "");
  ProfiledAs(const ProfiledAs&) = delete;
  ProfiledAs& operator=(const ProfiledAs&) = delete;
  ~ProfiledAs();

 private:
  std::string_view name_, suffix_;
};

}  // namespace clearhead
