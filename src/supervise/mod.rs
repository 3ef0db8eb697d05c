//! The child process, its signals, and the socket.
