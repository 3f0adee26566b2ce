#pragma once

#include "report/words.h"
