/* Where Luge's own files are, in a build tree or installed under any prefix. The results are
 * absolute and live as long as the process. */
#ifndef TOOLS_BASE_LAYOUT_H
#define TOOLS_BASE_LAYOUT_H

/* This `luge`. */
const char *layout_executable(void);

/* Holds libluge.so and libluge.a. LUGE_LIBDIR overrides it, for a build for another CPU. */
const char *layout_library_folder(void);

/* Holds luge.h. */
const char *layout_include_folder(void);

/* Holds the folder xray/. */
const char *layout_xray_include_folder(void);

#endif
