/* What the screen of `luge top` shows: a table, and the chosen row's details. */
#ifndef TOOLS_TOP_VIEW_H
#define TOOLS_TOP_VIEW_H

#include "tools/base/text.h"

struct view {
    const char *title;
    uint64_t budget_ppm;
    int order; /* An enum measure, or ORDER_BY_NAME. */
    bool shows_overall, edits_filter;
    struct text filter;
    struct text notice; /* Takes the place of the keys' help. */
    uint32_t chosen;    /* A function's number plus 1; 0 for whichever is in the first row. */
    int rows_to_move;   /* From there, at the next drawing. */
    size_t first_row;
};

/* Into curses' standard window. Context: the lock of live.h. */
void view_draw(struct view *view);

/* False if no column has that key. */
bool view_sort_by_key(struct view *view, int key);

void view_sort_by_neighbour(struct view *view, bool to_the_right);

#endif
