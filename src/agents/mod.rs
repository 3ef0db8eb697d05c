//! What is special to each agent.
