#pragma once

#include "optim/adamw.hpp"
#include "optim/muon.hpp"
#include "optim/schedule.hpp"
#include "optim/sgd.hpp"
