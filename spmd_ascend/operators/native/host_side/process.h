// The parts of the process that runs a host side. main.cpp answers Python's requests with them.
#pragma once
#include <deque>
#include <memory>

#include "exe_graph/runtime/node_context.h"
#include "messages.h"

namespace spmd::host {

// endings.cpp: from now on, whatever ends the process is first reported.
void report_endings();

// endings.cpp: the name in the source of a symbol or a type.
std::string demangled(const char* name);

// registry.cpp: all the definitions and tiling classes.
Packed describe_registrations();

// tiling_objects.cpp: completes what SetDataPtr has asked for.
void end_mirrors();

// log.cpp and template_keys.cpp: what has been noted since the last time.
Packed take_errors();
Packed take_failures();
Packed take_key_mistake();

// A call, as a request describes it.
class Call {
public:
    explicit Call(Request& request);

    gert::ComputeNodeInfo node;

private:
    void read_tensors(Request& request, Tensors& tensors);
    const void* read_attribute(Request& request);
    const gert::ContinuousVector* read_list(Request& request);
    void* keep(std::string_view bytes);

    std::deque<std::vector<uint64_t>> kept;
    std::deque<gert::ContinuousVector> lists;
    std::deque<gert::ContinuousVectorVector> lists_of_lists;
};

}  // namespace spmd::host
