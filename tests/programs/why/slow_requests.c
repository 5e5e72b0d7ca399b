/* Requests that are all alike, and then one that is slow in its own way. */
#include "../runtime/scenario.h"

LEAF(parse)
LEAF(compare)

TRACED void search(long keys)
{
    REPEAT(keys)
        compare();
}

TRACED void write_journal(long us)
{
    usleep(us);
}

TRACED void handle(const char *text, long keys, long journal_us)
{
    LUGE_SCOPE("request", text);
    parse();
    search(keys);
    if (journal_us)
        write_journal(journal_us);
}

UNTRACED void handle_usual(void)
{
    REPEAT(given("cold") ? 0 : 2000)
        handle("usual", 3, 0);
}

SCENARIO(sleeps)
{
    handle_usual();
    handle("the sleeper", 3, 100000);
}

/* Its calls fill the ring many times over. */
SCENARIO(searches)
{
    handle_usual();
    handle("the search", 500000, 0);
    handle("the next", 500000, 0);
    REPEAT(given("then_sleeps") ? 5 : 0)
        handle("a sleeper", 3, 10000);
}
