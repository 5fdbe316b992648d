package gocache

import (
	"bytes"
	"encoding/binary"
	"strconv"
)

// A compiled package has long tables of rising offsets, which take a third of a
// pack as they are, and next to nothing as differences. This file finds them.
//
// No table covers a byte that says where the tables are, so add undoes subtract
// whatever the input. A format that is not recognised only packs less well.

// A table has a 32-bit number at the start of each of its rows.
type table struct {
	data    []byte
	rowSize int
}

var le = binary.LittleEndian

// subtract replaces each number of tables by its difference from the one before.
func subtract(tables []table) {
	for _, t := range tables {
		for at, last := 0, uint32(0); at+4 <= len(t.data); at += t.rowSize {
			n := le.Uint32(t.data[at:])
			le.PutUint32(t.data[at:], n-last)
			last = n
		}
	}
}

// add undoes subtract.
func add(tables []table) {
	for _, t := range tables {
		for at, sum := 0, uint32(0); at+4 <= len(t.data); at += t.rowSize {
			sum += le.Uint32(t.data[at:])
			le.PutUint32(t.data[at:], sum)
		}
	}
}

func tablesOf(archive []byte) []table {
	members, ok := bytes.CutPrefix(archive, []byte(archiveMagic))
	if !ok {
		return nil
	}
	exports, members := cutMember(members)
	object, _ := cutMember(members)
	return append(exportTables(exports), objectTables(object)...)
}

// A compiled package is an ar archive.
const archiveMagic, memberHeaderSize = "!<arch>\n", 60

// memberSize reads the header of the first of members.
func memberSize(members []byte) (size int, ok bool) {
	const sizeStart, sizeEnd = 48, 58
	if len(members) < memberHeaderSize {
		return 0, false
	}
	size, err := strconv.Atoi(string(bytes.TrimSpace(members[sizeStart:sizeEnd])))
	return size, err == nil && size >= 0
}

// cutMember returns the content of the first of members, and those after it.
func cutMember(members []byte) (content, rest []byte) {
	size, ok := memberSize(members)
	if !ok || size > len(members)-memberHeaderSize {
		return nil, nil
	}
	members = members[memberHeaderSize:]
	return members[:size], members[min(size+size%2, len(members)):]
}

// exportTables follows Go's internal/pkgbits: a header that ends with the number
// of elements, then where each of them ends.
func exportTables(member []byte) []table {
	const headerSize = 48
	_, data, _ := bytes.Cut(member, []byte("$$B\nu"))
	if len(data) < headerSize {
		return nil
	}
	size := min(4*uint64(le.Uint32(data[headerSize-4:])), uint64(len(data)-headerSize))
	return []table{{data[headerSize:][:size], 4}}
}

// objectTables follows Go's cmd/internal/goobj: a header with the offset of each block.
func objectTables(member []byte) (tables []table) {
	const magic, offsetsStart, blocks = "\x00go120ld", 20, 19
	start := bytes.Index(member, []byte(magic))
	end := uint64(offsetsStart + 4*blocks)
	if start < 0 || uint64(len(member)-start) < end {
		return nil
	}
	object := member[start:]
	offset := func(block int) uint64 { return uint64(le.Uint32(object[offsetsStart+4*block:])) }
	for _, column := range []struct{ firstBlock, endBlock, at, rowSize int }{
		{3, 8, 4, 21},   // the names of symbols
		{11, 14, 0, 4},  // each symbol's first relocation, auxiliary symbol and byte
		{14, 15, 0, 23}, // the places of relocations
		{15, 16, 5, 9},  // auxiliary symbols
	} {
		from, to := offset(column.firstBlock)+uint64(column.at), offset(column.endBlock)
		if end <= from && from <= to && to <= uint64(len(object)) {
			tables, end = append(tables, table{object[from:to], column.rowSize}), to
		}
	}
	return tables
}
