#pragma once

#include "workers/media/recording/decoder/container.hpp"

/// Each reads its part of the task's excerpt into `found`, and writes it if the task says so.
namespace backlot::recording {

void read_pictures(Container& file, AVStream& stream, const Task& task, Recording& found);
void read_sound(Container& file, AVStream& stream, const Task& task, Recording& found);

/// Does a task that has a passage, in memory that does not grow with its length.
Recording read_passage(const Task& task, const Passage& passage);

void write_output(const void* data, std::size_t bytes);

}  // namespace backlot::recording
