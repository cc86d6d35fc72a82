// Each file of calls ends in the list of them, and is named here.
#pragma once

#include <array>

#include "api/table.h"

namespace margay::api {

void list_capture(Table& table);
void list_devices(Table& table);
void list_functions(Table& table);
void list_graph_nodes(Table& table);
void list_graphs(Table& table);
void list_libraries(Table& table);
void list_lookup(Table& table);
void list_managed(Table& table);
void list_memory(Table& table);
void list_multi_device(Table& table);
void list_pools(Table& table);
void list_streams(Table& table);
void list_textures(Table& table);
void list_runtime_arrays(Table& table);
void list_runtime_copies(Table& table);
void list_runtime_devices(Table& table);
void list_runtime_errors(Table& table);
void list_runtime_graph_nodes(Table& table);
void list_runtime_launch(Table& table);
void list_runtime_properties(Table& table);
void list_runtime_registration(Table& table);
void list_runtime_textures(Table& table);
void list_driver_arrays(Table& table);
void list_driver_contexts(Table& table);
void list_driver_copies(Table& table);
void list_driver_errors(Table& table);
void list_driver_graph_nodes(Table& table);
void list_driver_launch(Table& table);
void list_driver_modules(Table& table);
void list_driver_pointers(Table& table);
void list_driver_stream_memory(Table& table);
void list_driver_tensor_maps(Table& table);
void list_driver_textures(Table& table);
void list_driver_virtual_memory(Table& table);

inline constexpr std::array kLists = {
    list_capture,
    list_devices,
    list_functions,
    list_graph_nodes,
    list_graphs,
    list_libraries,
    list_lookup,
    list_managed,
    list_memory,
    list_multi_device,
    list_pools,
    list_streams,
    list_textures,
    list_runtime_arrays,
    list_runtime_copies,
    list_runtime_devices,
    list_runtime_errors,
    list_runtime_graph_nodes,
    list_runtime_launch,
    list_runtime_properties,
    list_runtime_registration,
    list_runtime_textures,
    list_driver_arrays,
    list_driver_contexts,
    list_driver_copies,
    list_driver_errors,
    list_driver_graph_nodes,
    list_driver_launch,
    list_driver_modules,
    list_driver_pointers,
    list_driver_stream_memory,
    list_driver_tensor_maps,
    list_driver_textures,
    list_driver_virtual_memory,
};

}  // namespace margay::api
