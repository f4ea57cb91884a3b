#include "examples/course/process.hpp"

#include <stdexcept>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#endif

namespace course {

#ifdef _WIN32

Exit run_process(std::vector<std::string> command, Limits limits) {
  std::string line;
  for (const std::string& word : command) line += '"' + word + "\" ";
  SetErrorMode(SEM_NOGPFAULTERRORBOX);  // the child inherits this, so a crash opens no window
  STARTUPINFOA startup = {};
  startup.cb = sizeof(startup);
  PROCESS_INFORMATION child = {};
  if (!CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr, nullptr, &startup,
                      &child))
    throw std::runtime_error("cannot start " + command[0]);
  const auto milliseconds = static_cast<DWORD>(limits.seconds * 1000);
  const bool timed_out = WaitForSingleObject(child.hProcess, milliseconds) == WAIT_TIMEOUT;
  if (timed_out) TerminateProcess(child.hProcess, 1);
  WaitForSingleObject(child.hProcess, INFINITE);
  DWORD code = 0;
  GetExitCodeProcess(child.hProcess, &code);
  CloseHandle(child.hThread);
  CloseHandle(child.hProcess);
  constexpr DWORD first_exception = 0xC0000000;
  return {timed_out, code >= first_exception ? "a Windows exception" : ""};
}

#else

namespace {

std::string name_of_signal(int signal) {
  switch (signal) {
    case SIGABRT: return "SIGABRT";
    case SIGFPE: return "SIGFPE";
    case SIGSEGV: return "SIGSEGV";
    case SIGXFSZ: return "the limit on the size of a file";
    default: return "the signal " + std::to_string(signal);
  }
}

}  // namespace

Exit run_process(std::vector<std::string> command, Limits limits) {
  std::vector<char*> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  const pid_t child = fork();
  if (child == -1) throw std::runtime_error("cannot start " + command[0]);
  if (child == 0) {
#ifdef __linux__
    const rlimit memory = {static_cast<rlim_t>(limits.bytes), static_cast<rlim_t>(limits.bytes)};
    if (limits.bytes > 0) setrlimit(RLIMIT_AS, &memory);
#endif
    execvp(arguments[0], arguments.data());
    std::perror(arguments[0]);
    _exit(127);
  }
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::duration<double>(limits.seconds);
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    usleep(1000);
    if (Clock::now() < deadline) continue;
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    return {.timed_out = true};
  }
  // The sandbox reports a signal as a shell does, by exiting with 128 more.
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return {.crash = signal > 0 && signal < 64 ? name_of_signal(signal) : ""};
}

#endif

}  // namespace course
