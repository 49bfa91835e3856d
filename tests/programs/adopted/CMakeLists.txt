cmake_minimum_required(VERSION 3.16)
project(hello C CXX)
add_executable(hello hello.cc answer.c)
