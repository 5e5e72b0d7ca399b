/* The public headers, so that what they declare is exported where it is defined. */
#ifndef RUNTIME_ENTRY_PUBLIC_H
#define RUNTIME_ENTRY_PUBLIC_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#include "runtime/include/luge.h"
#include "runtime/include/xray/xray_log_interface.h"
#pragma GCC visibility pop

#undef luge_begin
#undef luge_end

#endif
