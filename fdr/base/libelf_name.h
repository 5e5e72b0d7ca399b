/* The libelf that libluge loads. The archive for servers has its own, under another name. */
#ifndef LUGE_LIBELF
#define LUGE_LIBELF "libelf.so.1"
#endif
