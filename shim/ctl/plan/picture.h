/* The machine and its plan, drawn in 80 columns. */
#pragma once

#include "shim/ctl/common/survey.h"

void picture_draw(const struct survey *survey);
