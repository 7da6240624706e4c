package main

warn contains "it grows" if input.variables.size.value == "2"
