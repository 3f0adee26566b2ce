/* The lines of an INI file: "[section]", "name=value" and a bare "name". A comment starts at any
 * "#" or ";". There is no quoting, and what a repeated name means is left to the caller. */
#pragma once

#include "base/node.h"
#include "text/input.h"

/* A list with a node for each line that says something, in order. Its `key` is the name, and it is
 * an empty map for a section, a scalar for a value, or null for a bare name. Locations are
 * "NAME:LINE:COLUMN". */
int lp_ini_parse(const struct lp_input *input, struct lp_node **out, struct lp_error *err);
/* Whether the first such line is a section, and not the start of a JSON or YAML list. */
bool lp_ini_sniff(const struct lp_input *input);
