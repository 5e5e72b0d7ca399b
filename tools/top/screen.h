/* The terminal while `luge top` runs, and its keys. Context: one thread at a time. */
#ifndef TOOLS_TOP_SCREEN_H
#define TOOLS_TOP_SCREEN_H

#include "tools/top/view.h"

/* Whether standard output is a terminal that we may take over. */
bool screen_is_possible(void);

/* It is closed at exit, too. */
void screen_open(void);
void screen_close(void);

void screen_draw(struct view *view);

enum wish { WISH_NOTHING, WISH_TO_DRAW, WISH_TO_SAVE, WISH_TO_QUIT };

/* Waits a moment for a key, and changes the view by it. */
enum wish screen_take_key(struct view *view);

#endif
