cmake_minimum_required(VERSION 3.16)
set(CMAKE_ASC_ARCHITECTURES dav-3510 CACHE STRING "The chip: dav-2201 or dav-3510")
option(OVERRUNS "Build the kernel with a bug" OFF)
find_package(ASC REQUIRED)
project(axpy LANGUAGES ASC CXX)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(package torch torch_npu)
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('${package}').origin)"
    OUTPUT_VARIABLE origin OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_filename_component(${package}_folder "${origin}" DIRECTORY)
endforeach()
find_package(Torch REQUIRED HINTS "${torch_folder}/share/cmake")

add_library(axpy SHARED axpy.asc)
set_property(TARGET axpy PROPERTY ASC_STANDARD 20)
target_include_directories(axpy PRIVATE "${torch_npu_folder}/include")
target_link_directories(axpy PRIVATE "${torch_npu_folder}/lib")
target_link_libraries(axpy PRIVATE ${TORCH_LIBRARIES} torch_npu)
if(OVERRUNS)
  target_compile_definitions(axpy PRIVATE OVERRUNS)
endif()
