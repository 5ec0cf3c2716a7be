#pragma once

// The only place that calls MPI. Its C++ bindings, which the standard has dropped, would need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#endif
#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "residua/core/status.hpp"
#include "residua/core/types.hpp"

namespace residua::detail {

/// A hash of what the ranks must agree on when they meet.
class Occasion {
 public:
  template <class... Facts>
  explicit Occasion(const Facts&... facts) {
    (add(facts), ...);
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  template <class T>
  void add(const T& fact) {
    if constexpr (std::ranges::range<T>) {
      for (const auto entry : fact) add(entry);
    } else {
      value_ = (value_ ^ std::hash<T>()(fact)) * 0x100000001b3U;  // the prime of the FNV hash
    }
  }

  std::uint64_t value_ = 1;
};

/// Hands every rank's values to every rank, which can then all merge them in one order and get the same bits.
///
/// Ranks that take different steps would wait for each other for ever. So each meeting opens with a message of fixed
/// size that names its occasion. If those differ, all ranks see it at once, and none of them communicates again. A
/// rank that must leave early says so in the same message.
class Exchange {
 public:
  /// Why this thread cannot use the communicator, if it cannot. It asks no other rank.
  static Cause fault(MPI_Comm communicator) {
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (has_begun == 0 || has_ended != 0 || communicator == MPI_COMM_NULL) {
      return {"MPI is not running, or the communicator is null"};
    }
    int is_main_thread = 0;
    MPI_Is_thread_main(&is_main_thread);
    if (is_main_thread == 0 && thread_level() < MPI_THREAD_SERIALIZED) {
      return {"only the thread that started MPI may call it; fit on that one, or ask for MPI_THREAD_SERIALIZED"};
    }
    // A gather on an intercommunicator returns the values of the other group, and not those of one's own.
    int joins_two_groups = 0;
    MPI_Comm_test_inter(communicator, &joins_two_groups);
    if (joins_two_groups != 0) return {"the communicator is an intercommunicator; use MPI_Intercomm_merge first"};
    return {};
  }

  /// Whether MPI lets the process run other threads, even ones that never call it.
  static bool allows_threads() { return thread_level() >= MPI_THREAD_FUNNELED; }

  explicit Exchange(MPI_Comm communicator) : communicator_(communicator) {
    int ranks = 0;
    MPI_Comm_size(communicator, &ranks);
    openings_.resize(static_cast<std::size_t>(ranks));
  }

  [[nodiscard]] bool has_parted() const { return has_parted_; }

  /// The lowest rank that has called `leave`, if that is why they parted.
  [[nodiscard]] std::optional<Index> rank_that_left() const {
    const auto found = std::ranges::find(openings_, farewell);
    return found != openings_.end() ? std::optional<Index>(found - openings_.begin()) : std::nullopt;
  }

  /// Answers the others' next meeting by parting from them, so that none waits for this rank.
  void leave() {
    open(farewell);
    has_parted_ = true;
  }

  /// Those of rank 0, then those of rank 1, and so on. Empty once the ranks have parted.
  template <class T>
  std::vector<T> gather(const Occasion& occasion, std::span<const T> own) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all(own.size() * openings_.size());  // first, since nothing may throw between the two messages
    open({occasion.value(), own.size_bytes()});
    has_parted_ = has_parted_ || !gather_bytes(own.data(), own.size_bytes(), all.data());
    if (has_parted_) all.clear();
    return all;
  }

  template <class T>
  std::vector<T> gather_one(const Occasion& occasion, const T& own) {
    return gather(occasion, std::span(&own, 1));
  }

 private:
  /// The occasion of a meeting, and the number of bytes that each rank brings to it.
  using Opening = std::array<std::uint64_t, 2>;
  /// No meeting has this size.
  static constexpr Opening farewell{0, std::numeric_limits<std::uint64_t>::max()};

  static int thread_level() {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    return level;
  }

  void open(const Opening& opening) {
    has_parted_ = has_parted_ || !gather_bytes(opening.data(), sizeof(Opening), openings_.data()) ||
                  std::ranges::count(openings_, opening) != std::ssize(openings_);
  }

  bool gather_bytes(const void* own, std::size_t bytes, void* all) {
    const auto count = static_cast<int>(bytes);
    return bytes <= std::numeric_limits<int>::max() &&
           MPI_Allgather(own, count, MPI_BYTE, all, count, MPI_BYTE, communicator_) == MPI_SUCCESS;
  }

  MPI_Comm communicator_;
  std::vector<Opening> openings_;
  bool has_parted_ = false;
};

}  // namespace residua::detail
