/* YAML to nodes and back. libyaml parses; aliases, `<<` merges, duplicate keys and the limits on
 * depth and expansion are handled here, since it leaves them to its caller. */
#pragma once

#include "base/node.h"
#include "text/input.h"

/* One document; an empty file gives a null node. Locations are "NAME:LINE:COLUMN". */
int lp_yaml_parse(const struct lp_input *input, struct lp_node **out, struct lp_error *err);
/* A list of the documents that are not empty. */
int lp_yaml_parse_all(const struct lp_input *input, struct lp_node **out, struct lp_error *err);
/* A value typed on a command line: YAML if it opens with a bracket or brace, else the text as is.
 * Every node gets the same location. */
int lp_yaml_parse_value(const char *text, const char *location, struct lp_node **out,
                        struct lp_error *err);
/* Block style, with lists of scalars on one line. A key, or a scalar that is_string, is in quotes
 * wherever another program would otherwise read a boolean, a null, a number or a date. */
void lp_yaml_write(FILE *out, const struct lp_node *node);
/* Whether the text, without quotes, is read as null. */
bool lp_yaml_spells_null(const char *text);
