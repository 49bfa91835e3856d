// Generators, tasks that resume each other, exceptions, and what must survive a suspension.
#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <initializer_list>

static int frames;

struct Noisy {
    const char *name;
    Noisy(const char *name) : name(name) { std::printf("+%s ", name); }
    Noisy(const Noisy &other) : Noisy(other.name) {}
    ~Noisy() { std::printf("-%s ", name); }
};

struct Counted {
    template <class... Arguments> static void *operator new(std::size_t size, Arguments &...) { return frames++, std::malloc(size); }
    // What is read of a frame after its end should not look right.
    static void operator delete(void *frame, std::size_t size) {
        for (std::size_t at = 0; at < size; at++) static_cast<volatile char *>(frame)[at] = 0x5a;
        frames--, std::free(frame);
    }
};

template <class T> struct Generator {
    struct promise_type : Counted {
        T current;
        Generator get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(T value) { return current = value, std::suspend_always{}; }
        void return_void() {}
        void unhandled_exception() { throw; }
    };
    std::coroutine_handle<promise_type> handle;
    bool next() { return handle(), !handle.done(); }
    T get() { return handle.promise().current; }
    ~Generator() { handle.destroy(); }
};

struct Task {
    struct promise_type : Counted {
        long long result = 0;
        std::exception_ptr error;
        std::coroutine_handle<> waiter = std::noop_coroutine();
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        auto final_suspend() noexcept {
            struct Back : std::suspend_always {
                auto await_suspend(std::coroutine_handle<promise_type> own) noexcept { return own.promise().waiter; }
            };
            return Back{};
        }
        void return_value(long long value) { result = value; }
        void unhandled_exception() { error = std::current_exception(); }
    };
    std::coroutine_handle<promise_type> handle;
    bool await_ready() { return false; }
    auto await_suspend(std::coroutine_handle<> waiter) { return handle.promise().waiter = waiter, handle; }
    long long await_resume() {
        if (handle.promise().error) std::rethrow_exception(handle.promise().error);
        return handle.promise().result;
    }
    long long run() { return handle(), await_resume(); }
    ~Task() { handle.destroy(); }
};

// It ends, and frees its frame, before its caller gets the result.
struct Eager {
    long long words[4];
    struct promise_type : Counted {
        Eager get_return_object() { return {{1, 2, 3, 4}}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};

struct Maybe {
    int how;
    bool await_ready() { return how == 0; }
    bool await_suspend(std::coroutine_handle<> own) {
        if (how == 2) throw 22;
        if (how != 3) return false;
        own();
        return true;
    }
    int await_resume() { return how * 10; }
};

Generator<double> series(Noisy label, int count, double step) {
    double history[3] = {0, 1, 2};
    for (int index = 0; index < count; index++) {
        Noisy inner("inner");
        double *slot = &history[index % 3];
        co_yield *slot += step;
        if (index == 3) throw index;
        co_yield *slot * 2;
    }
}

Task leaf(long long value) {
    if (value < 0) throw value;
    co_return value;
}

// Without tail calls, this overflows the stack.
Task sum(long long count) {
    long long total = 0;
    for (long long index = 0; index < count; index++) total += index * 3 + co_await leaf(index & 7) - (index > 4 ? co_await leaf(1) : 2);
    co_return total;
}

struct Member {
    int base;
    Task catches() {
        try {
            Noisy guard("guard");
            co_await leaf(-base);
        } catch (long long error) {
            co_return error;
        }
        co_return 0;
    }
};

Eager eager() {
    for (int how = 0; how < 4; how++) {
        try {
            std::printf("%d ", how + co_await Maybe{how});
        } catch (int error) {
            std::printf("caught %d ", error);
        }
    }
}

int main() {
    for (int wanted : {0, 3, 100}) {
        auto numbers = series("label", 5, 0.5);
        try {
            for (int taken = 0; taken < wanted && numbers.next(); taken++) std::printf("%g ", numbers.get());
        } catch (int error) {
            std::printf("thrown %d, done %d ", error, numbers.handle.done());
        }
    }
    std::printf("\n%lld\n", sum(300000).run());
    std::printf("%lld\n", Member{7}.catches().run());
    std::printf("%lld\n", eager().words[3]);
    auto lambda = [](int n) -> Generator<int> { while (true) co_yield n++; };
    {
        auto endless = lambda(5);
        endless.next(), endless.next();
        std::printf("%d\n", endless.get());
    }
    return frames;
}
