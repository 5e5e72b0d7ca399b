/* For a program with its own libstdc++, which has no import of __cxa_begin_catch to redirect. It is
 * linked with --wrap=__cxa_begin_catch and this archive. */

/* Weak for the sake of C programs. In C++, __cxa_end_catch brings it out of its archive. */
__attribute__((weak, visibility("default"))) void *__real___cxa_begin_catch(void *exception);
void luge_unwound_(void *frame);

void *__wrap___cxa_begin_catch(void *exception)
{
    luge_unwound_(__builtin_dwarf_cfa());
    return __real___cxa_begin_catch ? __real___cxa_begin_catch(exception) : exception;
}
