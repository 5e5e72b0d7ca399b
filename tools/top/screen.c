#include "tools/top/screen.h"

#include "tools/base/array.h"
#include "tools/base/layout.h"
#include "tools/top/held_output.h"
#include "tools/top/live.h"

#include <curses.h>
#include <libiberty/libiberty.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

enum { KEY_WAIT_MS = 50, ESCAPE_WAIT_MS = 50, ESCAPE = 27, DELETE = 127 };

static bool is_open, has_keys;

/* The archive for servers has descriptions of terminals, which ncurses finds only through the
 * environment. Returns the one to put back, as a traced command must not get this. It is never
 * freed: another thread may be reading it. */
static char **offer_own_terminfo(void)
{
    char **original = environ;
    const char *folders = getenv("TERMINFO_DIRS");
    size_t count = (size_t)countargv(original);
    char **extended = array_new(count + 2, sizeof *extended);
    /* An empty name stands for the folders that ncurses was built with. */
    *extended = xasprintf("TERMINFO_DIRS=%s:%s/luge-terminfo", folders ? folders : "",
                          layout_library_folder());
    memcpy(extended + 1, original, count * sizeof *extended);
    environ = extended;
    return original;
}

bool screen_is_possible(void)
{
    int error;
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    if (!isatty(STDOUT_FILENO) || (foreground > 0 && foreground != getpgrp()))
        return false;
    char **original = offer_own_terminfo();
    bool is_known = setupterm(NULL, STDOUT_FILENO, &error) == OK;
    environ = original;
    if (!is_known)
        return false;
    bool can_move_cursor = cursor_address;
    del_curterm(cur_term);
    setlocale(LC_CTYPE, "");
    return can_move_cursor;
}

/* While `luge` was stopped, the traced threads would wait for it and then lose their calls. */
static void disable_suspending(void)
{
    struct termios modes;
    if (tcgetattr(STDOUT_FILENO, &modes))
        return;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    def_prog_mode();
}

void screen_open(void)
{
    held_output_file();
    char **original = offer_own_terminfo();
    initscr();
    environ = original;
    is_open = true;
    has_keys = isatty(STDIN_FILENO);
    held_output_begin();
    atexit(screen_close);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_WAIT_MS);
    disable_suspending();
}

void screen_close(void)
{
    if (!is_open)
        return;
    is_open = false;
    endwin();
    held_output_end();
}

void screen_draw(struct view *view)
{
    erase();
    pthread_mutex_lock(&live.lock);
    view_draw(view);
    pthread_mutex_unlock(&live.lock);
    refresh();
    held_output_trim();
}

static void edit_filter(struct view *view, int key)
{
    struct text *filter = &view->filter;
    if (key == ESCAPE)
        filter->size = 0;
    if (key == ESCAPE || key == '\n' || key == KEY_ENTER) {
        view->edits_filter = false;
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        /* All the bytes of a character. */
        for (bool is_within = true; is_within && filter->size;)
            is_within = (filter->start[--filter->size] & 0xc0) == 0x80;
    } else if (key >= ' ' && key <= UCHAR_MAX) {
        text_add(filter, &(char){(char)key}, 1);
    }
}

static int rows_moved_by(int key)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -LINES / 2;
    case KEY_NPAGE:
        return LINES / 2;
    case KEY_HOME:
        return -INT_MAX;
    case KEY_END:
        return INT_MAX;
    default:
        return 0;
    }
}

static enum wish follow_key(struct view *view, int key)
{
    if (key != KEY_RESIZE)
        view->notice.size = 0;
    if (view->edits_filter && key != KEY_UP && key != KEY_DOWN)
        edit_filter(view, key);
    else if (key == 'q')
        return WISH_TO_QUIT;
    else if (key == 'w')
        return WISH_TO_SAVE;
    else if (key == '/')
        view->edits_filter = true;
    else if (key == ESCAPE)
        view->filter.size = 0;
    else if (key == 'a')
        view->shows_overall = !view->shows_overall;
    else if (key == KEY_LEFT || key == '<' || key == KEY_RIGHT || key == '>')
        view_sort_by_neighbour(view, key == KEY_RIGHT || key == '>');
    else if (!view_sort_by_key(view, key))
        view->rows_to_move = rows_moved_by(key);
    return WISH_TO_DRAW;
}

enum wish screen_take_key(struct view *view)
{
    int key = has_keys ? getch() : ERR;
    if (key != ERR)
        return follow_key(view, key);
    struct pollfd input = {has_keys ? STDIN_FILENO : -1, POLLIN, 0};
    poll(&input, 1, KEY_WAIT_MS);
    has_keys &= !(input.revents & (POLLHUP | POLLERR));
    return WISH_NOTHING;
}
