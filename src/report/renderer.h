#pragma once

#include "report/report.h"
