// A user's own header, with the path of one of Clearhead's.
#pragma once

constexpr int own_layers = 1;
