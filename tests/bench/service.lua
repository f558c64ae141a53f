-- Makes each of wrk's threads, with one connection, a client like workload.timed_requests.
local ffi = require("ffi")
ffi.cdef("struct time { long s, ns; }; int clock_gettime(int clock, struct time *time);")
local CLOCK_MONOTONIC, time = 1, ffi.new("struct time")
local deadline, pause, load, start
local rest = 0

local function now()
    ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
    return tonumber(time.s) + tonumber(time.ns) / 1e9
end

function init(arguments)
    deadline, pause, load = tonumber(arguments[1]), tonumber(arguments[2]), tonumber(arguments[3])
    wrk.headers["Connection"] = "close" -- or a client would stay with a worker that is busy
    io.stdout:setvbuf("line")
end

function request()
    start = now()
    return wrk.format()
end

function response(status)
    local took = now() - start
    rest = pause + took * (1 / load - 1)
    io.write(string.format("answer %d %.6f %.6f\n", status, start, start + took))
    if start + took + rest >= deadline then
        io.write("done\n")
        wrk.thread:stop()
    end
end

function delay()
    return 1000 * rest
end
