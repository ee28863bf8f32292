#pragma once

#include <atomic>
#include <functional>
#include <list>

namespace backlot::http {

/// The open connections, and which of them gives way to a new one. It is for the server's thread.
class ConnectionTable {
public:
  enum class Standing {
    waiting,  ///< It is idle, or has not sent all of its headers, or has been refused.
    keyless,  ///< In a request that showed no key, such as a download by a link.
    kept,     ///< In a tenant's request. It never gives way.
  };

  /// One connection's place. It begins as waiting. One that is kept may be destroyed on any thread.
  class Seat {
  public:
    Seat(ConnectionTable& table, std::function<void()> close);
    Seat(const Seat&) = delete;
    ~Seat() { leave(); }

    /// It becomes the youngest of that standing.
    void become(Standing standing);

  private:
    friend ConnectionTable;
    void leave();

    ConnectionTable& table_;
    std::function<void()> close_;
    bool seated_ = true;
    std::list<Seat*>* line_ = nullptr;
    std::list<Seat*>::iterator place_;
  };

  int size() const { return size_; }

  /// Closes the oldest of the waiting or of the keyless, whichever are more. So a flood of one kind hurts only that
  /// kind.
  void close_one();

private:
  std::atomic<int> size_ = 0;
  std::list<Seat*> waiting_;
  std::list<Seat*> keyless_;
};

}  // namespace backlot::http
