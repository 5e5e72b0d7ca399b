/* A function that calls nothing but Luge. */
#include "../runtime/scenario.h"

TRACED void annotate(const char *name)
{
    LUGE_SCOPE("outer", "some detail");
    luge_begin("inner", NULL);
    luge_mark("mark", "its detail");
    luge_counter("counter", 7);
    luge_end();
    luge_begin(name, name);
    luge_end();
    luge_span_end(luge_span_begin("span", "its detail"));
}

SCENARIO(annotates)
{
    REPEAT(300)
        annotate(UNKNOWN("a longer name"));
}
