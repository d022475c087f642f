#pragma once
constexpr int PITCH = 32;
