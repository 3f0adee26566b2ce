/* The source of an HTTP job with `script`: what a script for wrk gives, sent byte for byte. */
#pragma once

#include "workloads/http/source.h"

extern const struct lp_http_source lp_http_source_script;
