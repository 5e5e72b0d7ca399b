// Boost.Context. The fibers are destroyed while they wait, which unwinds their stacks.
#include "../scenario.h"

#include <boost/context/fiber.hpp>

using boost::context::fiber;

LEAF(tick)

TRACED void request(fiber &scheduler)
{
    tick();
    scheduler = std::move(scheduler).resume();
    tick();
}

OPAQUE fiber serve(fiber &&scheduler)
{
    for (;;)
        request(scheduler);
}

SCENARIO(rounds)
{
    fiber fibers[10];
    for (fiber &each : fibers)
        each = fiber(serve);
    REPEAT(6) {
        for (fiber &each : fibers)
            each = std::move(each).resume();
        usleep(2000);
    }
}
