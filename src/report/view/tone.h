#pragma once

#include "report/view.h"
