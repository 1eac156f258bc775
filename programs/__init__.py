"""The program representation: conversion to and from ONNX, edits, the validity filter and the float64 reference."""
