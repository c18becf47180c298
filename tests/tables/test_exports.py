"""Small look-alikes of what common programs and portals export. A line break is written `¶`."""

import numpy as np
import pandas as pd
import pytest

nan = np.nan

# name: (text, frequency, first stamp, the first column's name, its values)
EXPORTS = {
    "yahoo": (
        "Date,Open,Volume¶2024-01-04,1.5,100¶2024-01-05,null,null¶2024-01-08,2.5,300¶2024-01-09,3,400",
        "business-daily", "2024-01-04", "Open", [1.5, nan, 2.5, 3],
    ),
    "yfinance": (
        "Price,Close,High¶Ticker,AAPL,AAPL¶Date,,¶2024-03-07 00:00:00-05:00,1,2¶2024-03-08 00:00:00-05:00,2,3¶"
        "2024-03-11 00:00:00-04:00,3,4¶2024-03-12 00:00:00-04:00,4,5",
        "business-daily", "2024-03-07", "Close", [1, 2, 3, 4],
    ),
    "yfinance with two tickers": (
        "Price,Close,Close,High,High¶Ticker,A,B,A,B¶Date,,,,¶2024-01-02,1,2,3,4¶2024-01-03,2,3,4,5",
        "daily", "2024-01-02", "Close A", [1, 2],
    ),
    "investing": (
        '\ufeff"Date","Vol.","Price","Change %"¶"01/16/2024","1.1K","4,765.98","-0.37%"¶'
        '"01/15/2024","","4,783.83","0.08%"¶"01/12/2024","2.50M","4,780.24","-0.07%"',
        "business-daily", "2024-01-12", "Vol.", [2.5e6, nan, 1100],
    ),
    "investing in German": (
        '"Datum","Zuletzt","Vol."¶"03.01.2024","16.538,39","1,2M"¶"02.01.2024","16.769,36","980,5K"',
        "daily", "2024-01-02", "Zuletzt", [16769.36, 16538.39],
    ),
    "nasdaq": (
        "Date,Close/Last¶Jan 17 2024,$182.68¶Jan 16 2024,$183.63", "daily", "2024-01-16", "Close/Last", [183.63, 182.68],
    ),
    "fred": (
        "DATE,DGS10¶2023-12-28,3.84¶2023-12-29,3.88¶2024-01-01,.¶2024-01-02,3.95",
        "business-daily", "2023-12-28", "DGS10", [3.84, 3.88, nan, 3.95],
    ),
    "fred with the date of the request": (
        "realtime_start,date,value¶2024-06-01,2020-01-01,1¶2024-06-01,2020-04-01,2¶2024-06-01,2020-07-01,3",
        "quarterly", "2020-01-01", "value", [1, 2, 3],
    ),
    "world bank": (
        '"Data Source","World Development Indicators",¶¶"Last Updated Date","2024-06-28",¶¶'
        '"Country Name","Country Code","1960","1961","1962","1963",¶"Aruba","ABW","","5","6","7",¶'
        '"Chad","TCD","1","2","3","",¶"Nowhere","INX","","","","",',
        "yearly", "1961-01-01", "value", [5, 6, 7, 1, 2, 3],
    ),
    "world bank databank": (
        "Country Name,2000 [YR2000],2001 [YR2001],2002 [YR2002]¶Chad,1,..,3¶,,,¶Data from database: WDI,,,",
        "yearly", "2000-01-01", "value", [1, nan, 3],
    ),
    "eurostat": (
        "freq,unit,geo\\TIME_PERIOD\t2020-Q1 \t2020-Q2 \t2020-Q3 ¶Q,PC,AT\t1.5 \t: \t2.5 p¶Q,PC,BE\t3 b\t4 \t5 ep",
        "quarterly", "2020-01-01", "value", [1.5, nan, 2.5, 3, 4, 5],
    ),
    "sdmx": (
        "LAST UPDATE,geo,TIME_PERIOD,OBS_VALUE¶15/03/24 23:00:00,AT,2020,1¶15/03/24 23:00:00,AT,2021,2¶"
        "15/03/24 23:00:00,BE,2020,3¶15/03/24 23:00:00,BE,2021,4",
        "yearly", "2020-01-01", "OBS_VALUE", [1, 2, 3, 4],
    ),
    "years, quarters and months in one column": (
        '"Title","CPI"¶"Release date","17-01-2024"¶"2020","9"¶"2020 Q1","8"¶"2020 JAN","1"¶"2020 FEB","2"¶"2020 MAR","3"¶'
        '"2020 APR","4"',
        "monthly", "2020-01-01", "CPI", [1, 2, 3, 4],
    ),
    "bls": (
        "Series ID,Year,Period,Value¶CU1,2020,M11,1¶CU1,2020,M12,2¶CU1,2020,M13,9¶CU1,2021,M01,3¶CU1,2021,M02,4",
        "monthly", "2020-11-01", "Value", [1, 2, 3, 4],
    ),
    "a row per year, a column per month": (
        "Global means¶Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,J-D¶"
        "1880,1,2,3,4,5,6,7,8,9,10,11,12,6.5¶1881,13,14,***,***,***,***,***,***,***,***,***,***,***",
        "monthly", "1880-01-01", "value", range(1, 15),
    ),
    "dates across the top": (
        "Province,Country,Lat,1/22/20,1/23/20,1/24/20¶,Chad,15.4,0,1,2¶Ontario,Canada,51.2,3,4,5",
        "daily", "2020-01-22", "value", [3, 4, 5, 0, 1, 2],
    ),
    "google analytics": (
        "# ------¶# Start date: 20240101¶¶Date,Users¶20240130,5¶20240131,6¶20240201,7¶,18",
        "daily", "2024-01-30", "Users", [5, 6, 7],
    ),
    "google analytics by day number": (
        "# Report¶¶Nth day,Users¶0000,5¶0001,6¶0002,7", "row numbers", 0, "Users", [5, 6, 7],
    ),
    "google trends": (
        "Category: All categories¶¶Week,tea: (Worldwide)¶2024-01-07,<1¶2024-01-14,<1¶2024-01-21,40",
        "weekly", "2024-01-07", "tea: (Worldwide)", [1, 1, 40],
    ),
    "noaa daily": (
        '"STATION","NAME","DATE","TMAX"¶"USW1","NY CITY, NY US","2024-01-01","  47"¶"USW1","NY CITY, NY US","2024-01-02","  42"',
        "daily", "2024-01-01", "TMAX", [47, 42],
    ),
    "noaa climate at a glance": (
        "Global Land and Ocean¶Units: Degrees Celsius¶Missing: -999¶Date,Anomaly¶185011,-0.4¶185012,-999¶185101,-0.2",
        "monthly", "1850-11-01", "Anomaly", [-0.4, nan, -0.2],
    ),
    "mauna loa": (
        "# USE OF DATA, freely¶#¶year,month,decimal date,average¶1958,3,1958.2027,315.7¶1958,4,1958.2877,317.4¶1958,5,1958.3699,317.5",
        "monthly", "1958-03-01", "average", [315.7, 317.4, 317.5],
    ),
    "buoy": (
        "#YY  MM DD hh mm WDIR WSPD¶#yr  mo dy hr mn degT m/s¶2024 01 01 23 40  250  5.5¶2024 01 01 23 50   90  6.5¶2024 01 02 00 00  100  7.0",
        "every 10 minutes", "2024-01-01 23:40", "WDIR", [250, 90, 100],
    ),
    "nasa power": (
        "-BEGIN HEADER-¶Dates (month/day/year): 01/01/2020 through 12/31/2020¶-END HEADER-¶YEAR,DOY,T2M¶2020,365,1.5¶2020,366,2.5¶2021,1,3.5",
        "daily", "2020-12-30", "T2M", [1.5, 2.5, 3.5],
    ),
    "open-meteo": (
        "latitude,longitude,elevation¶52.5,13.4,38.0¶¶time,temperature_2m (°C)¶2024-01-01T00:00,3.5¶2024-01-01T01:00,3.1¶2024-01-01T02:00,3",
        "hourly", "2024-01-01", "temperature_2m (°C)", [3.5, 3.1, 3],
    ),
    "german weather service": (
        "STATIONS_ID;MESS_DATUM;TT_TU;eor¶   44;2024010122;   3.5;eor¶   44;2024010123;  -999;eor¶   44;2024010200;   3.1;eor",
        "hourly", "2024-01-01 22:00", "TT_TU", [3.5, nan, 3.1],
    ),
    "data logger": (
        '"TOA5","Site","CR1000"¶"TIMESTAMP","RECORD","AirT"¶"TS","RN","Deg C"¶"","","Avg"¶'
        '"2024-01-01 00:00:00",0,1.5¶"2024-01-01 00:30:00",1,"NAN"¶"2024-01-01 01:00:00",2,2.5',
        "every 30 minutes", "2024-01-01", "AirT", [1.5, nan, 2.5],
    ),
    "entso-e": (
        '"MTU (CET/CEST)","Price","Currency"¶"31.01.2023 23:00 - 01.02.2023 00:00","1.5","EUR"¶'
        '"01.02.2023 00:00 - 01.02.2023 01:00","n/e","EUR"¶"01.02.2023 01:00 - 01.02.2023 02:00","2.5","EUR"',
        "hourly", "2023-01-31 23:00", "Price", [1.5, nan, 2.5],
    ),
    "from and until": (
        "Datum von;Datum bis;Last [MWh]¶13.01.2024 00:00;13.01.2024 00:15;10.234,50¶13.01.2024 00:15;13.01.2024 00:30;9.876,25",
        "every 15 minutes", "2024-01-13", "Last [MWh]", [10234.5, 9876.25],
    ),
    "smart meter": (
        "Consumption (kWh), Start, End¶0.125, 2024-03-31T00:30:00+00:00, 2024-03-31T02:00:00+01:00¶"
        "0.25, 2024-03-31T02:00:00+01:00, 2024-03-31T02:30:00+01:00",
        "every 30 minutes", "2024-03-31 00:30Z", "Consumption (kWh)", [0.125, 0.25],
    ),
    "green button": (
        "Name,A CUSTOMER¶Account Number,123¶¶TYPE,DATE,START TIME,END TIME,USAGE,COST¶"
        "Electric usage,1/13/2024,22:00,22:59,0.5,$0.10¶Electric usage,1/13/2024,23:00,23:59,0.7,$0.14¶Electric usage,1/14/2024,0:00,0:59,0.9,$0.18",
        "hourly", "2024-01-13 22:00", "USAGE", [0.5, 0.7, 0.9],
    ),
    "a row per day, a column per four hours": (
        "Date,00:00,04:00,08:00,12:00,16:00,20:00,Total¶2024-01-01,1,2,3,4,5,6,21¶2024-01-02,7,8,9,10,11,12,57",
        "every 4 hours", "2024-01-01", "value", range(1, 13),
    ),
    "hours from 1 to 24": (
        "Date,Hour Ending,Demand¶2024-01-01,23,1¶2024-01-01,24,2¶2024-01-02,1,3", "hourly", "2024-01-01 23:00", "Demand", [1, 2, 3],
    ),
    "24:00": (
        "Hour Ending,Load¶01/31/2024 23:00,1¶01/31/2024 24:00,2¶02/01/2024 01:00,3", "hourly", "2024-01-31 23:00", "Load", [1, 2, 3],
    ),
    "settlement periods": (
        "SETTLEMENT_DATE,SETTLEMENT_PERIOD,ND¶01-JAN-2024,47,1¶01-JAN-2024,48,2¶02-JAN-2024,1,3",
        "every 30 minutes", "2024-01-01 23:00", "ND", [1, 2, 3],
    ),
    "hours as ranges": (
        "Day,Slot,kWh¶2024-01-01,08:00-09:00,1¶2024-01-01,09:00-10:00,2¶2024-01-01,10:00-11:00,3", "hourly", "2024-01-01 08:00", "kWh", [1, 2, 3],
    ),
    "930 for half past nine": (
        "<TICKER>,<DATE>,<TIME>,<CLOSE>¶X,20240102,930,1¶X,20240102,1000,2¶X,20240102,1030,3", "every 30 minutes", "2024-01-02 09:30", "<CLOSE>", [1, 2, 3],
    ),
    "am and pm": (
        "Date,Total¶1/13/2024 11:00:00 PM,1¶1/14/2024 12:00:00 AM,2¶1/14/2024 1:00:00 AM,3", "hourly", "2024-01-13 23:00", "Total", [1, 2, 3],
    ),
    "year, month, day and hour": (
        "No,year,month,day,hour,pm2.5,cbwd¶1,2010,1,31,22,5,NW¶2,2010,1,31,23,NA,cv¶3,2010,2,1,0,7,SE",
        "hourly", "2010-01-31 22:00", "pm2.5", [5, nan, 7],
    ),
    "year and month names, the year merged": (
        "Jahr;Monat;Umsatz¶2023;November;1¶;Dezember;2¶2024;Januar;3¶;Februar;4¶;März;5¶Summe;;15",
        "monthly", "2023-11-01", "Umsatz", [1, 2, 3, 4, 5],
    ),
    "year and week": ("YEAR,WEEK,cases¶2020,52,1¶2020,53,2¶2021,1,3", "weekly", "2020-12-21", "cases", [1, 2, 3]),
    "year and quarter": ("Quarter,Year,gdp¶Q4,2020,1¶Q1,2021,2¶Q2,2021,3", "quarterly", "2020-10-01", "gdp", [1, 2, 3]),
    "a time of day that is a measurement": (
        "date,sunrise,t¶2024-01-01,08:17,1¶2024-01-02,08:16,2¶2024-01-03,08:16,4", "daily", "2024-01-01", "t", [1, 2, 4],
    ),
    "spreadsheet serials": ("Date,v¶45292,1¶45293,2¶45294,3", "daily", "2024-01-01", "v", [1, 2, 3]),
    "serials with hours": ("When,v¶45292,1¶45292.04166667,2¶45292.08333333,3", "hourly", "2024-01-01", "v", [1, 2, 3]),
    "exchange candles without a header": (
        "1704067200000,42283.5,1704070799999¶1704070800000,42475.2,1704074399999¶1704074400000,42613.5,1704077999999",
        "hourly", "2024-01-01", "column 2", [42283.5, 42475.2, 42613.5],
    ),
    "r with fractional years": (
        '"","time","value"¶"1",1949,112¶"2",1949.08333333333,118¶"3",1949.16666666667,132', "monthly", "1949-01-01", "value", [112, 118, 132],
    ),
    "r without a heading for its row names": ('"a" "b"¶"2024-01-01" 1 2¶"2024-01-02" 3 4', "daily", "2024-01-01", "a", [1, 3]),
    "year.month": ("Date,P¶1871.09,1¶1871.1,2¶1871.11,3", "monthly", "1871-09-01", "P", [1, 2, 3]),
    "pandas with its index": (",date,y¶0,2024-01-01,5¶1,2024-01-02,6¶2,2024-01-03,9", "daily", "2024-01-01", "y", [5, 6, 9]),
    "pandas series": (",0¶2024-01-01,5¶2024-01-02,6", "daily", "2024-01-01", "0", [5, 6]),
    "numbers as names": ("date,2001,2002,2003¶2024-01-01,5,1,1¶2024-01-02,6,1,1", "daily", "2024-01-01", "2001", [5, 6]),
    "accounting": (
        'Month,Profit¶Jan-24," $1,200.50 "¶Feb-24," $(300.00)"¶Mar-24, $-   ¶Apr-24,-$5¶May-24,7-¶Total,"$888.50"',
        "monthly", "2024-01-01", "Profit", [1200.5, -300, 0, -5, -7],
    ),
    "french": (
        "sep=;¶Mois;Ventes¶janv. 2024;1\u202f234,5 €¶févr. 2024;\u2212987,0 €", "monthly", "2024-01-01", "Ventes", [1234.5, -987],
    ),
    "swiss": ("Datum;CHF¶30.01.24;1'234.50¶31.01.24;12'000", "daily", "2024-01-30", "CHF", [1234.5, 12000]),
    "lakhs": ('Date,Sales¶30-Jan-24,"1,23,456"¶31-Jan-24,"99,000"', "daily", "2024-01-30", "Sales", [123456, 99000]),
    "thousands beside hundreds": ("Tag;Besuche¶13.01.2024;950¶14.01.2024;1.020", "daily", "2024-01-13", "Besuche", [950, 1020]),
    "units and percentages": ("day,used,share¶2024-01-01,7 kWh,5%¶2024-01-02,8.5 kWh,6%", "daily", "2024-01-01", "used", [7, 8.5]),
    "three decimals": ("Tag;Preis¶13.01.2024;1,759¶14.01.2024;1,749", "daily", "2024-01-13", "Preis", [1.759, 1.749]),
    "full-width digits": ("day,v¶2024-01-01,1¶2024-01-02,\uff12\uff0e\uff15", "daily", "2024-01-01", "v", [1, 2.5]),
    "kelvin": ("day,T¶2024-01-01,293 K¶2024-01-02,294 K", "daily", "2024-01-01", "T", [293, 294]),
    "footnotes and a stray mark": (
        '"Date","Min"¶"1981-01-01",20.7¶"1981-01-02",?0.2¶"1981-01-03",18.8¶¶Daily minimum in Melbourne, Australia, 1981-1990¶* provisional',
        "daily", "1981-01-01", "Min", [20.7, nan, 18.8],
    ),
    "subtotals and a repeated header": (
        "date,v¶2024-01-30,1¶2024-01-31,2¶Total January,3¶date,v¶2024-02-01,3¶2024-02-02,4", "daily", "2024-01-30", "v", [1, 2, 3, 4],
    ),
    "one column of decimal commas": ("Wert¶1,5¶2,25¶¶3", "row numbers", 0, "Wert", [1.5, 2.25, nan, 3]),
    "bare numbers": ("2010,7¶1990,8¶2004,9¶1995,3", "row numbers", 0, "column 1", [2010, 1990, 2004, 1995]),
    "large numbers that are no dates": (
        "population,births¶331002651,5¶332915073,6¶333287557,4¶339996563,7", "row numbers", 0, "population",
        [331002651, 332915073, 333287557, 339996563],
    ),
    "months that name no year": ("Month,Sales¶1-01,266.0¶1-02,145.9¶1-03,183.1", "row numbers", 0, "Sales", [266, 145.9, 183.1]),
}  # fmt: skip


@pytest.mark.parametrize("name", EXPORTS)
def test_export(read, name):
    text, frequency, start, column, values = EXPORTS[name]
    series = read(text.replace("¶", "\n") + "\n")
    assert str(series.frequency) == frequency
    assert series.frequency.stamps(series.positions)[0] == (pd.Timestamp(start) if start else 0)
    assert series.columns[0] == column
    np.testing.assert_array_equal(series.values[:, 0], list(values))


@pytest.mark.parametrize(
    ("first", "second", "start", "frequency"),
    [
        ("2024Q4", "2025Q1", "2024-10-01", "quarterly"),
        ("Q4 2024", "Q1 2025", "2024-10-01", "quarterly"),
        ("4Q24", "1Q25", "2024-10-01", "quarterly"),
        ("2024M12", "2025M01", "2024-12-01", "monthly"),
        ("12/2024", "1/2025", "2024-12-01", "monthly"),
        ("Dec-59", "Jan-60", "1959-12-01", "monthly"),
        ("2024年12月", "2025年1月", "2024-12-01", "monthly"),
        ("2024-H2", "2025-H1", "2024-07-01", "every 2 quarters"),
        ("2024-W52", "2025-W01", "2024-12-23", "weekly"),
        ("202451", "202452", "2024-12-16", "weekly"),
        ("2019/20", "2020/21", "2019-01-01", "yearly"),
        ("FY2019", "FY2020", "2019-01-01", "yearly"),
        ("2024-01-01/2024-01-07", "2024-01-08/2024-01-14", "2024-01-01", "weekly"),
        ("Monday, January 1st, 2024", "Tuesday, January 2nd, 2024", "2024-01-01", "daily"),
        ("31 de enero de 2024", "1 de febrero de 2024", "2024-01-31", "daily"),
        ("Mi, 31.01.2024", "Do, 01.02.2024", "2024-01-31", "daily"),
        ("31012024", "01022024", "2024-01-31", "daily"),
        ("1990/1/1 0:00", "1990/1/2 0:00", "1990-01-01", "daily"),
        ("2024-01-01", "2024-01-01 01:00", "2024-01-01", "hourly"),
        ("2024-01-01T13", "2024-01-01T14", "2024-01-01 13:00", "hourly"),
        ("20240101T1300", "20240101T1400", "2024-01-01 13:00", "hourly"),
        ("20240101:0010", "20240101:0110", "2024-01-01 00:10", "hourly"),
        ("01JAN2024:13:00:00", "01JAN2024:14:00:00", "2024-01-01 13:00", "hourly"),
        ("Jan 1, 2024 at 11 AM", "Jan 1, 2024 at 12 PM", "2024-01-01 11:00", "hourly"),
        ("31/01/2024 11:00 a. m.", "31/01/2024 12:00 p. m.", "2024-01-31 11:00", "hourly"),
        ("2024-01-01 13:00:00 UTC", "2024-01-01 14:00:00 UTC", "2024-01-01 13:00Z", "hourly"),
        ("2024-11-03 01:00 EDT", "2024-11-03 01:00 EST", "2024-11-03 05:00Z", "hourly"),
        ("2024-01-01T13:00:00.000+0530", "2024-01-01T14:00:00.000+0530", "2024-01-01 07:30Z", "hourly"),
        ("Mon Jan 01 13:00:00 +0100 2024", "Mon Jan 01 14:00:00 +0100 2024", "2024-01-01 12:00Z", "hourly"),
        ("Mon Jan 01 2024 13:00:00 GMT+0100 (CET)", "Mon Jan 01 2024 14:00:00 GMT+0100 (CET)", "2024-01-01 12:00Z", "hourly"),
        ("2024-01-01 00:00:00,250", "2024-01-01 00:00:00,500", "2024-01-01 00:00:00.25", "every 250 milliseconds"),
        ("1704067200", "1704067260", "2024-01-01", "every minute"),
        ("1704067200000000000", "1704067201000000000", "2024-01-01", "every second"),
    ],
)  # fmt: skip
def test_spelling_of_dates(read, first, second, start, frequency):
    series = read(f'date,v\n"{first}",1\n"{second}",2\n')
    assert series.frequency.stamps(series.positions)[0] == pd.Timestamp(start)
    assert (str(series.frequency), series.values.tolist()) == (frequency, [[1], [2]])
