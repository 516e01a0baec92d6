"""When things happen: a simpy process for each unit of the NPU. Nothing here does tensor arithmetic."""
