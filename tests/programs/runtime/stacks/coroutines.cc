// Scopes and spans across co_await.
#include "../scenario.h"

#include <coroutine>

static std::coroutine_handle<> parked;

struct Task {
    struct promise_type {
        static Task get_return_object()
        {
            return {};
        }
        static std::suspend_never initial_suspend()
        {
            return {};
        }
        static std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        static void return_void() {}
        static void unhandled_exception() {}
    };
};

struct Park : std::suspend_always {
    static void await_suspend(std::coroutine_handle<> handle)
    {
        parked = handle;
    }
};

TRACED void nap()
{
    usleep(5000);
}

OPAQUE Task serve()
{
    LUGE_SPAN("request", "the first");
    LUGE_SCOPE("serving", nullptr);
    co_await Park{};
}

UNTRACED void *poll_once(void *)
{
    LUGE_SCOPE("polling", nullptr);
    parked.resume();
    nap();
    TELL("ender", gettid());
    return nullptr;
}

SCENARIO(awaits)
{
    TELL("beginner", gettid());
    serve();
    usleep(5000);
    if (given("thread"))
        run_threads(1, poll_once);
    else
        poll_once(nullptr);
}
