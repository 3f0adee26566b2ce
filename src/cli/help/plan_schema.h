/* A JSON Schema of plans, for editors. It checks names and shapes; ranges, and rules that span
 * keys, are left to `--dry-run`. schemas/plan.schema.json is a copy. */
#pragma once

#include <stdio.h>

void lp_plan_schema_write(FILE *out);
