#pragma once

// The only file that calls MPI. It turns off MPI's C++ bindings, which the standard has dropped, and which would need a
// library of their own.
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
#include <limits>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "residua/core/status.hpp"
#include "residua/core/types.hpp"

namespace residua::detail {

/// Identifies a collective call, by a hash of the values that all ranks must have in common when they make it.
class CollectiveId {
 public:
  template <class... Values>
  explicit CollectiveId(const Values&... values) {
    (add(values), ...);
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  template <class T>
  void add(const T& item) {
    if constexpr (std::ranges::range<T>) {
      for (const auto entry : item) add(entry);
    } else {
      value_ = (value_ ^ std::hash<T>()(item)) * 0x100000001b3U;  // the prime of the FNV hash
    }
  }

  std::uint64_t value_ = 1;
};

/// Gives every rank the values of all ranks, so that each can merge them in the same order and get the same bits.
///
/// Ranks that take different steps would deadlock. So each gather begins with a header of fixed size, which holds the
/// call's CollectiveId. If the headers differ, all ranks see that at once, the exchange is *broken*, and none of them
/// communicates again. A rank that must leave early breaks it on purpose, with a special header.
class Exchange {
 public:
  /// Why this thread cannot use the communicator, or an empty Cause. It does not communicate.
  static Cause fault(MPI_Comm communicator) {
    int is_initialised = 0;
    int is_finalised = 0;
    MPI_Initialized(&is_initialised);
    MPI_Finalized(&is_finalised);
    if (is_initialised == 0 || is_finalised != 0 || communicator == MPI_COMM_NULL) {
      return {"MPI is not running, or the communicator is null"};
    }
    int is_main_thread = 0;
    MPI_Is_thread_main(&is_main_thread);
    if (is_main_thread == 0 && thread_level() < MPI_THREAD_SERIALIZED) {
      return {"only the thread that started MPI may call it; fit on that one, or ask for MPI_THREAD_SERIALIZED"};
    }
    // A gather on an intercommunicator returns the values of the other group, and not those of one's own.
    int is_intercommunicator = 0;
    MPI_Comm_test_inter(communicator, &is_intercommunicator);
    if (is_intercommunicator != 0) return {"the communicator is an intercommunicator; use MPI_Intercomm_merge first"};
    return {};
  }

  /// Whether MPI lets the process run other threads, even ones that never call it.
  static bool allows_threads() { return thread_level() >= MPI_THREAD_FUNNELED; }

  explicit Exchange(MPI_Comm communicator) : communicator_(communicator) {
    int ranks = 0;
    MPI_Comm_size(communicator, &ranks);
    headers_.resize(static_cast<std::size_t>(ranks));
  }

  /// Whether the exchange is broken, because the ranks disagreed, one of them left, or MPI failed.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

  /// The lowest rank that has called `leave`, if that is what broke the exchange.
  [[nodiscard]] std::optional<Index> rank_that_left() const {
    const auto found = std::ranges::find(headers_, exit_header);
    return found != headers_.end() ? std::optional<Index>(found - headers_.begin()) : std::nullopt;
  }

  /// Answers the next gather of the other ranks by breaking the exchange, so that none of them waits for this rank.
  void leave() {
    exchange_headers(exit_header);
    is_broken_ = true;
  }

  /// Returns the values of rank 0, then those of rank 1, and so on. It is empty once the exchange is broken.
  template <class T>
  std::vector<T> gather(const CollectiveId& id, std::span<const T> own) {
    static_assert(std::is_trivially_copyable_v<T>);
    // The allocation comes first, since nothing may throw between the two messages.
    std::vector<T> all(own.size() * headers_.size());
    exchange_headers({id.value(), own.size_bytes()});
    is_broken_ = is_broken_ || !gather_bytes(own.data(), own.size_bytes(), all.data());
    if (is_broken_) all.clear();
    return all;
  }

  /// The same for one value from each rank.
  template <class T>
  std::vector<T> gather_one(const CollectiveId& id, const T& own) {
    return gather(id, std::span(&own, 1));
  }

 private:
  /// The hash of the call, and the number of bytes that each rank is about to send.
  using Header = std::array<std::uint64_t, 2>;
  /// The header that `leave` sends. No real message has this size.
  static constexpr Header exit_header{0, std::numeric_limits<std::uint64_t>::max()};

  static int thread_level() {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    return level;
  }

  /// Breaks the exchange unless all ranks send the same header.
  void exchange_headers(const Header& header) {
    is_broken_ = is_broken_ || !gather_bytes(header.data(), sizeof(Header), headers_.data()) ||
                 std::ranges::count(headers_, header) != std::ssize(headers_);
  }

  bool gather_bytes(const void* own, std::size_t bytes, void* all) {
    const auto count = static_cast<int>(bytes);
    return bytes <= std::numeric_limits<int>::max() &&
           MPI_Allgather(own, count, MPI_BYTE, all, count, MPI_BYTE, communicator_) == MPI_SUCCESS;
  }

  MPI_Comm communicator_;
  std::vector<Header> headers_;  ///< the last header of each rank
  bool is_broken_ = false;
};

}  // namespace residua::detail
