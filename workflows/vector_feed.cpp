#include "workflows/vector_feed.hpp"

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/parallel.hpp"

namespace gemmgate {
namespace {

// Beside a GPU, the host's loops are short. More threads only spin, and take the worker's core.
constexpr int kMostThreadsBesideGpu = 6;
// A GPU gets through many small vectors in the time that it takes to read a large one.
constexpr double kBytesAheadOfGpu = 1 << 30;

struct Loaded {
  explicit Loaded(Vector loaded) : vector(std::move(loaded)), judge(vector) {}
  Vector vector;
  Judge judge;
};

std::unique_ptr<Loaded> load(const VectorSource& source, const VectorInfo& info) {
  static std::mutex inside_hdf5;
  std::unique_lock lock(inside_hdf5);
  Vector vector = source.load(info);
  lock.unlock();
  return std::make_unique<Loaded>(std::move(vector));
}

class Loader {
 public:
  /// It stays one vector ahead, or as many as fit in `most_bytes`.
  Loader(const VectorSource& source, const std::vector<const VectorInfo*>& vectors, int threads,
         double most_bytes)
      : thread_([this, &source, &vectors, threads, most_bytes](const std::stop_token& stop) {
          const ThreadLimit limit(threads);
          for (const VectorInfo* info : vectors) {
            Task task([&] { return load(source, *info); });
            if (!announce(task, *info, most_bytes, stop)) return;
            task();
          }
        }) {}

  /// Throws what loading it has thrown.
  std::unique_ptr<Loaded> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ahead_.empty(); });
    Entry next = std::move(ahead_.front());
    lock.unlock();
    next.vector.wait();  // It still counts as ahead, so that one vector is loaded at a time.
    lock.lock();
    ahead_.pop_front();
    bytes_ahead_ -= next.bytes;
    changed_.notify_all();
    return next.vector.get();
  }

 private:
  using Task = std::packaged_task<std::unique_ptr<Loaded>()>;
  struct Entry {
    std::future<std::unique_ptr<Loaded>> vector;
    double bytes;
  };

  // Waits until there is room for the vector. False if nobody wants it any more.
  bool announce(Task& task, const VectorInfo& info, double most_bytes,
                const std::stop_token& stop) {
    const Problem& problem = info.problem;
    const double bytes = problem.operand_bytes() + 8.0 * problem.output_rows() * problem.shape.n;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return ahead_.empty() || bytes_ahead_ + bytes <= most_bytes; });
    if (stop.stop_requested()) return false;
    ahead_.push_back({task.get_future(), bytes});
    bytes_ahead_ += bytes;
    changed_.notify_all();
    return true;
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Entry> ahead_;
  double bytes_ahead_ = 0;
  std::jthread thread_;  // last, as it uses the rest
};

}  // namespace

void for_each_vector(const SubjectInfo& subject, const VectorSource& source,
                     const std::vector<const VectorInfo*>& vectors,
                     const std::function<void(std::size_t, const Judge&)>& visit) {
  const int threads = thread_count();
  // To make a vector takes more work than to replay it on a GPU, and to read one takes less.
  const bool shares_cores = subject.on_gpu() && !source.file.empty();
  const int replaying = shares_cores ? std::min(threads / 2, kMostThreadsBesideGpu) : threads;
  const int loading = shares_cores ? threads - replaying - 1 : threads;
  const ThreadLimit limit(replaying);
  Loader loader(source, vectors, loading, subject.on_gpu() ? kBytesAheadOfGpu : 0);
  for (std::size_t index = 0; index < vectors.size(); ++index) visit(index, loader.take()->judge);
}

}  // namespace gemmgate
