package cli

var deliverCommands []Command
