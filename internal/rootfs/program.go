package rootfs

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"strings"

	"github.com/multimage-build/multimage/internal/platform"
)

const (
	headSize    = 4096 // holds the program headers of any real executable
	shebangSize = 256  // all that Linux reads of a #! line
)

// A Program is a file that the kernel would try to run: ELF, or a #! script.
type Program struct {
	Script bool         `json:"s,omitempty"`
	ELF    platform.ELF `json:"e,omitzero"`
	// Interpreter is a script's interpreter, or the loader of an ELF file.
	Interpreter string `json:"i,omitempty"`
	Argument    string `json:"a,omitempty"` // the rest of the #! line
}

// sniff recognises a program by head, the start of a file of the given size.
// It reads on in rest only if the loader's name lies there.
func sniff(head []byte, rest io.Reader, size int64) (*Program, error) {
	if line, ok := bytes.CutPrefix(head[:min(len(head), shebangSize)], []byte("#!")); ok {
		line, _, _ = bytes.Cut(line, []byte("\n"))
		// A carriage return stays: the kernel takes it for part of the name.
		interpreter, argument, _ := strings.Cut(strings.Trim(strings.ReplaceAll(string(line), "\t", " "), " "), " ")
		return &Program{Script: true, Interpreter: interpreter, Argument: strings.TrimLeft(argument, " ")}, nil
	}
	if len(head) < 64 || !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		return nil, nil
	}
	file := elfHead{head, binary.LittleEndian, elf.Class(head[elf.EI_CLASS]) == elf.ELFCLASS64}
	if elf.Data(head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		file.order = binary.BigEndian
	}
	if kind := elf.Type(file.order.Uint16(head[16:])); kind != elf.ET_EXEC && kind != elf.ET_DYN {
		return nil, nil // an object file, such as an eBPF program
	}
	p := &Program{ELF: platform.ELF{
		Machine: elf.Machine(file.order.Uint16(head[18:])), Class: elf.Class(head[elf.EI_CLASS]), Data: elf.Data(head[elf.EI_DATA]),
	}}
	offset, length := file.loaderName()
	if length == 0 || length > maxPath || offset > uint64(size) || offset+length > uint64(size) {
		return p, nil
	}
	whole := io.MultiReader(bytes.NewReader(head), rest)
	if _, err := io.CopyN(io.Discard, whole, int64(offset)); err != nil {
		return nil, err
	}
	name := make([]byte, length)
	_, err := io.ReadFull(whole, name)
	name, _, _ = bytes.Cut(name, []byte{0})
	p.Interpreter = string(name)
	return p, err
}

// An elfHead is the start of an ELF file. Package elf cannot serve here: it
// seeks to the section table at the file's end, and a layer is a stream.
type elfHead struct {
	data  []byte
	order binary.ByteOrder
	wide  bool
}

// loaderName returns where the PT_INTERP segment is, if there is one.
func (f elfHead) loaderName() (offset, length uint64) {
	word := func(b []byte, at32, at64 int) uint64 {
		if f.wide {
			return f.order.Uint64(b[at64:])
		}
		return uint64(f.order.Uint32(b[at32:]))
	}
	entrySize, count := 32, f.order.Uint16(f.data[44:])
	if f.wide {
		entrySize, count = 56, f.order.Uint16(f.data[56:])
	}
	table := f.data[min(word(f.data, 28, 32), uint64(len(f.data))):]
	for ; count > 0 && len(table) >= entrySize; count, table = count-1, table[entrySize:] {
		if elf.ProgType(f.order.Uint32(table)) == elf.PT_INTERP {
			return word(table, 4, 8), word(table, 16, 32)
		}
	}
	return 0, 0
}
