// Nine places that start threads, some of them many times.
#include <future>
#include <thread>
#include <vector>

namespace {
volatile int sink, repeats = 3;

void first() {
    sink = 1;
}

void second() {
    sink = 2;
}
} // namespace

int main() {
    for (int i = 0; i < repeats; i++) {
        std::thread(first).join();
        std::thread(second).join();
        std::thread([] { sink = 3; }).join();
        std::thread([] { sink = 4; }).join();
        std::async(std::launch::async, first).get();
        std::async(std::launch::async, second).get();
        std::async(std::launch::async, [] { sink = 5; }).get();
        std::async(std::launch::async, [] { sink = 6; }).get();
    }
    std::vector<std::thread> pool;
    for (int i = 0; i < 3 * repeats; i++)
        pool.emplace_back([i] { sink = i; }); // NOLINT: growing the vector is a second path here
    for (auto &thread : pool)
        thread.join();
}
