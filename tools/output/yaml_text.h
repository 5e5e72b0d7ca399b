/* Users' text in YAML. */
#ifndef TOOLS_OUTPUT_YAML_TEXT_H
#define TOOLS_OUTPUT_YAML_TEXT_H

#include "tools/base/text.h"

/* A string inside a flow mapping, with the quotes that llvm-xray would choose. */
void text_yaml(struct text *text, struct bytes bytes);

#endif
